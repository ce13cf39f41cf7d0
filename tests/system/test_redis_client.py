"""The Redis client and the redis destination, against real servers and broken ones."""

import json
import re

import pytest

from harness.knell import QUICK_RETRY, ROOT, SANITIZED, webhook_config
from harness.ports import free_port
from harness.proxy import Proxy
from harness.redis_server import Cluster, RedisServer, SentinelSet, slot_of
from harness.scripted_redis import CLUSTER, ScriptedRedis
from harness.timers import fire, fire_many
from harness.waiting import wait_for

PASSWORD = "s3cret p@ss/w?rd#"
CLIENT_ACL = re.search(
    r'REDIS_CLIENT_ACL "(.*)"', (ROOT / "sidecar/redis/client.h").read_text()
).group(1)


def queue_config(url, **settings):
    queue = {"url": url, **({} if "stream" in settings else {"list": "due"}), **settings}
    return {
        "routes": [{"tag": "T", "to": "jobs"}],
        "destinations": {"jobs": {"redis": queue, "retry": QUICK_RETRY}},
    }


@pytest.fixture
def start(cleanup, tmp_path):
    return lambda kind, *arguments, **options: cleanup.enter_context(
        kind(tmp_path, *arguments, **options)
    )


@pytest.fixture
def send_to(start_knell):
    return lambda url, **settings: start_knell(queue_config(url, **settings))


def listed_keys(client):
    return [json.loads(event)["data"]["key"] for event in client.lrange("due", 0, -1)]


def assert_delivers(knell, client, key="a--T"):
    fire(knell, key)
    wait_for(lambda: key in listed_keys(client), f"{key} to be listed")
    knell.wait_until_drained()


def assert_reports(knell, cause):
    """An event stays pending, and the status says why without giving a secret away."""
    fire(knell, "refused--T")
    seen = set()

    def is_reported():
        seen.add(knell.status()["destinations"][0]["last_error"] or "")
        return any(cause in error for error in seen)

    try:
        wait_for(is_reported, cause, timeout=20)
    finally:
        print(seen)
    assert knell.status()["pending"] == 1
    assert "s3cret" not in f"{seen}{knell.log}"


def test_a_burst_reaches_a_list_once_and_in_order(start, send_to):
    server = start(RedisServer)
    knell = send_to(server.url)
    keys = fire_many(knell.client(), "job", 3000)
    knell.wait_until_drained()
    assert listed_keys(server.client()) == keys


def test_a_stream_in_the_database_of_the_url_holds_the_field_event(start, send_to):
    server = start(RedisServer)
    knell = send_to(f"{server.url}/3", stream="due")
    keys = fire_many(knell.client(), "job", 1500, value='"\r\n')
    knell.wait_until_drained()
    events = [json.loads(fields[b"event"]) for _, fields in server.client(db=3).xrange("due")]
    assert [(each["data"]["key"], each["data"]["value"]) for each in events] == [
        (key, '"\r\n') for key in keys
    ]


@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
def test_values_larger_than_the_socket_buffers_arrive_whole(start, send_to, authority, secure):
    server = start(RedisServer, tls=authority if secure else None)
    knell = send_to(server.url, **({"tls": {"ca": authority.ca}} if secure else {}))
    values = {"small--T": "s", "large--T": "0123456789" * 800_000, "last--T": "l"}
    with knell.client().pipeline() as transaction:
        for key, value in values.items():
            transaction.set(key, value, pxat=1)
        transaction.execute()
    knell.wait_until_drained()
    events = [json.loads(each)["data"] for each in server.client().lrange("due", 0, -1)]
    assert {each["key"]: each["value"] for each in events} == values


@pytest.mark.parametrize(
    ("credentials", "settings"),
    [
        ("", {"password": PASSWORD}),
        (f":{PASSWORD}@", {}),
        ("s3cret%20p%40ss%2Fw%3Frd%23@", {}),
        (":outdated@", {"password": PASSWORD}),
        ("pusher:other@", {}),
        ("pusher@", {"password": "other"}),
        ("", {"username": "pusher", "password": "other"}),
    ],
)
def test_logs_in(start, send_to, credentials, settings):
    server = start(RedisServer, password=PASSWORD)
    server.add_user("pusher", "other", "~due", "+rpush", *CLIENT_ACL.split())
    knell = send_to(f"redis://{credentials}localhost:{server.port}/2", **settings)
    assert_delivers(knell, server.client(db=2))
    assert server.call("ACL", "LOG") == []


def test_a_unix_socket(start, send_to):
    server = start(RedisServer, unix=True, password="pw")
    assert_delivers(send_to(f"unix://:pw@{server.socket_path}?db=1"), server.client(db=1))


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["--requirepass", "other"], {}, "needs a password"),
        (["--requirepass", "other"], {"password": PASSWORD}, "wrong password"),
        ([], {"password": PASSWORD}, "has no password"),
        ([], {"username": "nobody", "password": PASSWORD}, "wrong password or username"),
        (["--rename-command", "AUTH", ""], {"password": PASSWORD}, "refuses AUTH"),
        (["--databases", "1"], {"db": "/5"}, "cannot select the database"),
        (["--maxmemory", "1"], {}, "OOM"),
        (["--min-replicas-to-write", "1"], {}, "NOREPLICAS"),
        ([], {"sentinel": "mymaster"}, "no Sentinel"),
    ],
)
def test_a_refusal_is_named_and_writes_nothing(start, send_to, arguments, settings, cause):
    server = start(RedisServer, *arguments, password="other" if "other" in arguments else None)
    options = {name: value for name, value in settings.items() if name != "db"}
    assert_reports(send_to(server.url + settings.get("db", ""), **options), cause)
    assert server.call("DBSIZE") == 0


def test_a_key_of_another_type_holds_events_until_it_is_gone(start, send_to):
    server = start(RedisServer)
    server.call("SET", "due", "text")
    knell = send_to(server.url)
    assert_reports(knell, "WRONGTYPE")
    server.call("DEL", "due")
    knell.wait_until_drained()
    assert listed_keys(server.client()) == ["refused--T"]


def test_a_server_that_is_absent_and_then_loading_is_waited_for(start, send_to):
    server = start(RedisServer)
    server.client().mset({f"key{number}": "x" * 2000 for number in range(600)})
    server.call("CONFIG", "SET", "rdbcompression", "no")
    server.call("SAVE")
    server.kill()
    knell = send_to(server.url)
    assert_reports(knell, f"{server.address}: cannot connect: Connection refused")

    server.arguments = ["--key-load-delay", 100_000]
    server.arguments += ["--loading-process-events-interval-bytes", 1024]
    server.spawn()
    wait_for(lambda: "still loading" in knell.output("status", "--json"), "LOADING to be reported")
    server.kill()
    server.arguments = []
    server.start()
    knell.wait_until_drained()
    assert listed_keys(server.client()) == ["refused--T"]


def test_an_address_that_leads_to_a_new_master_is_followed(start, send_to, cleanup):
    """As a managed service's endpoint does, while old connections stay with the old master."""
    old, new = start(RedisServer), start(RedisServer)
    endpoint = cleanup.enter_context(Proxy(old.port))
    knell = send_to(endpoint.url)
    assert_delivers(knell, old.client())
    old.call("REPLICAOF", "127.0.0.1", new.port)
    assert_reports(knell, "read-only replica")
    endpoint.target_port = new.port
    knell.wait_until_drained()
    assert listed_keys(new.client()) == ["refused--T"]


def test_a_silent_server_times_out_and_an_idle_link_finds_out(start, send_to, cleanup):
    server = start(RedisServer)
    proxy = cleanup.enter_context(Proxy(server.port))
    knell = send_to(proxy.url, timeout="300ms")
    assert_delivers(knell, server.client())
    stalled = proxy.connections
    for connection in stalled:
        connection.stall()
    wait_for(
        lambda: len([each for each in proxy.connections if each not in stalled]) >= len(stalled),
        "the stalled connections to be replaced, with nothing to send",
    )
    proxy.stall()
    assert_reports(knell, "no answer in 0.3 s")
    proxy.resume()
    knell.wait_until_drained()
    assert "refused--T" in listed_keys(server.client())


def test_a_subscribed_link_has_a_heartbeat(start, start_knell, receiver, cleanup):
    server = start(RedisServer)
    proxy = cleanup.enter_context(Proxy(server.port))
    watched = {"url": proxy.url, "group": False, "timeout": "500ms"}
    knell = start_knell(webhook_config(receiver.url) | {"redis": {"shop": watched}})

    def beating_subscription():
        beats = {each: each.sent.partition(b"PSUBSCRIBE")[2] for each in proxy.connections}
        return next((each for each, sent in beats.items() if sent.count(b"PING") >= 3), None)

    stalled = wait_for(beating_subscription, "a subscription that outlives its timeout")
    stalled.stall()
    wait_for(lambda: "no answer in 0.5 s" in knell.log, "the silence to be noticed")
    stalled.cut()
    wait_for(beating_subscription, "a new subscription")


def test_a_client_certificate(start, send_to, authority):
    server = start(RedisServer, "--tls-auth-clients", "yes", tls=authority)
    cert, key = authority.issue("client")
    knell = send_to(server.url, tls={"ca": authority.ca, "cert": cert, "key": key})
    assert_delivers(knell, server.client())
    assert_reports(send_to(server.url, tls={"ca": authority.ca}), "certificate required")


@pytest.mark.parametrize(
    ("host", "valid_for", "trusted", "cause"),
    [
        ("localhost", "DNS:localhost", False, "cannot trust its TLS certificate"),
        ("localhost", "DNS:other.test,IP:127.0.0.1", True, "not for this name: localhost"),
        ("127.0.0.1", "DNS:localhost", True, "not for this name: 127.0.0.1"),
    ],
)
def test_a_wrong_certificate_gets_no_password(
    start, send_to, authority, host, valid_for, trusted, cause
):
    server = start(RedisServer, tls=authority, valid_for=valid_for)
    tls = {"tls": {"ca": authority.ca}} if trusted else {}
    assert_reports(send_to(f"rediss://{host}:{server.port}", password=PASSWORD, **tls), cause)
    assert "cmdstat_auth" not in server.info("commandstats")


def test_the_wrong_scheme_gets_a_hint(start, send_to, authority):
    secure, plain = start(RedisServer, tls=authority), start(RedisServer)
    assert_reports(send_to(f"redis://{secure.address}"), "takes rediss://")
    knell = send_to(f"rediss://{plain.address}", timeout="300ms", tls={"ca": authority.ca})
    assert_reports(knell, "TLS handshake")


def test_sentinel_is_followed_through_a_failover_and_its_own_death(start, send_to, authority):
    servers = start(
        SentinelSet,
        sentinels=2,
        password="a",
        sentinel_password="b",
        tls=authority,
        valid_for="DNS:localhost",
    )
    urls = [f"rediss://localhost:{free_port()}", *servers.urls]
    settings = {"password": "a", "sentinel_password": "b", "tls": {"ca": authority.ca}}
    knell = send_to(urls, sentinel=servers.name, **settings)
    assert_delivers(knell, servers.client(), "before--T")
    servers.wait_for_replication()

    servers.sentinels[0].kill()
    servers.master.kill()
    fire(knell, "during--T")
    servers.failover()
    knell.wait_until_drained()
    assert listed_keys(servers.client()) == ["before--T", "during--T"]


def test_a_former_master_that_still_takes_writes_is_left(start, send_to):
    servers = start(SentinelSet, password="pw")
    knell = send_to(servers.urls[0].replace("//", "//:pw@"), sentinel=servers.name)
    assert_delivers(knell, servers.client())
    servers.failover()

    def has_left():
        return not any(each["cmd"] == "hello" for each in servers.replica.client().client_list())

    wait_for(has_left, "knell to leave the former master")
    assert_delivers(knell, servers.client(), "after--T")


def test_mistakes_with_sentinel_are_named(start, send_to):
    servers = start(SentinelSet)
    assert_reports(send_to(servers.urls, sentinel="typo"), "knows no master named typo")
    assert_reports(send_to(servers.urls), "it is a Sentinel")


def test_a_cluster_is_followed_through_slot_moves_and_the_death_of_its_seed(
    start, send_to, authority
):
    cluster = start(Cluster, replicas=True, tls=authority, valid_for="DNS:localhost")
    for server in cluster.servers:
        server.add_user("pusher", "pw", "~due", "+rpush", *CLIENT_ACL.split())
    first = cluster.master_of("due")
    second = next(master for master in cluster.masters if master is not first)
    knell = send_to(second.url, username="pusher", password="pw", tls={"ca": authority.ca})
    assert_delivers(knell, first.client())

    cluster.begin_slot_move(slot_of("due"), second)
    asked = fire_many(knell.client(), "asked", 300)
    knell.wait_until_drained()
    cluster.finish_slot_move(slot_of("due"), second)
    moved = fire_many(knell.client(), "moved", 300)
    knell.wait_until_drained()
    assert knell.status()["destinations"][0]["last_error"] is None
    assert second.info("commandstats")["cmdstat_asking"]["calls"] > 0

    def has_stopped_asking_the_first():
        first.call("CONFIG", "RESETSTAT")
        moved.extend(fire_many(knell.client(), f"moved{len(moved)}", 1))
        knell.wait_until_drained()
        return "errorstat_MOVED" not in first.info("errorstats")

    wait_for(has_stopped_asking_the_first, "the new owner to be learnt")
    assert all(server.call("ACL", "LOG") == [] for server in cluster.servers)
    replica = cluster.replicas_of(second)[0]
    wait_for(lambda: cluster.master_of("due", witness=replica) is second, "the replica to hear")
    third = cluster.failover(second, kill=True)
    assert_delivers(knell, third.client(), "after--T")
    assert sorted(listed_keys(third.client())) == sorted(["a--T", *asked, *moved, "after--T"])


def slots_reply(first, last, port):
    return b"*1\r\n*3\r\n:%d\r\n:%d\r\n*2\r\n$0\r\n\r\n:%d\r\n" % (first, last, port)


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({"PING": b"HTTP/1.1 400 Bad Request\r\n\r\n"}, "does not answer like Redis"),
        ({"PING": b":1\r\n"}, "does not answer like Redis"),
        ({"PING": b"-ERR max number of clients reached\r\n"}, "maximum number of clients"),
        ({"HELLO": b":1\r\n"}, "reply to HELLO makes no sense"),
        ({"RPUSH": None}, "lost the connection"),
        ({"RPUSH": b"*0\r\n"}, "reply to RPUSH makes no sense"),
        ({"RPUSH": b"$-7\r\n"}, "makes no sense"),
        ({"RPUSH": b"*1\r\n" * 5000}, "makes no sense"),
        ({"RPUSH": b"*2000000000\r\n"}, "larger than 256 MiB"),
        ({"RPUSH": b"+" + b"x" * 200_000}, "makes no sense"),
        ({"RPUSH": b"-MOVED 1 \x1b[2J\r\n"}, "MOVED 1 \\x1B"),
        ({"HELLO": CLUSTER, "CLUSTER": b"*0\r\n"}, "no master"),
        ({"HELLO": CLUSTER, "CLUSTER": slots_reply(0, 16384, 1)}, "SLOTS makes no sense"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_server_is_named_and_survived(cleanup, send_to, answers, cause):
    server = cleanup.enter_context(ScriptedRedis(**answers))
    knell = send_to(server.url)
    assert_reports(knell, cause)
    server.answers = ScriptedRedis().answers
    knell.wait_until_drained()


def test_redirections_in_a_circle_end(cleanup, send_to):
    server = cleanup.enter_context(ScriptedRedis(HELLO=CLUSTER))
    server.answers["CLUSTER"] = slots_reply(0, 16383, server.port)
    server.answers["RPUSH"] = b"-MOVED 1 :%d\r\n" % server.port
    assert_reports(send_to(server.url), "MOVED")


def test_a_node_that_is_cut_off_from_its_cluster_is_not_believed_for_ever(cleanup, send_to):
    isolated, promoted = (cleanup.enter_context(ScriptedRedis(HELLO=CLUSTER)) for _ in range(2))
    for server in (isolated, promoted):
        server.answers["CLUSTER"] = slots_reply(0, 16383, server.port)
    isolated.answers["RPUSH"] = b"-CLUSTERDOWN The cluster is down\r\n"
    knell = send_to([isolated.url, promoted.url])
    fire(knell, "a--T")
    knell.wait_until_drained()
    assert b"RPUSH" in [command[0] for command in promoted.commands]


def test_a_proxy_without_hello_is_one_master(cleanup, send_to):
    server = cleanup.enter_context(ScriptedRedis(HELLO=b"-ERR unknown command 'HELLO'\r\n"))
    knell = send_to(server.url)
    fire(knell, "a--T")
    knell.wait_until_drained()
    assert {command[0] for command in server.commands} == {b"PING", b"HELLO", b"RPUSH"}


def test_an_endless_reply_is_cut_off_at_the_limit(cleanup, send_to):
    server = cleanup.enter_context(ScriptedRedis())

    def once(command):
        server.answers["RPUSH"] = b":1\r\n"
        return [
            b"*4000000\r\n",
            *[b":1\r\n" * 250_000] * 15,
            b"$900000000\r\n",
            *[b"x" * 2**20] * 99,
        ]

    server.answers["RPUSH"] = once
    knell = send_to(server.url)
    fire(knell, "a--T")
    knell.wait_until_drained()
    assert "larger than 256 MiB" in knell.output("status", "--json")
    assert SANITIZED or knell.proc_status("VmHWM") < 400 * 1024


@pytest.mark.parametrize(
    ("url", "settings", "cause"),
    [
        ("http://:s3cret@localhost", {}, "starts with redis://"),
        ("redis://user:s3cret", {}, "port must be a number"),
        ("redis://:s3cret@localhost/one", {}, "database must be a number"),
        (["redis://localhost", "rediss://localhost"], {}, "all the URLs"),
        (["redis://:s3cret@localhost", "redis://:b@localhost"], {}, "other credentials"),
        ("redis://localhost", {"tls": {"ca": __file__}}, "only a rediss:// URL"),
        ("rediss://localhost", {"tls": {"ca": __file__}}, "as the CA"),
    ],
)
def test_check_points_at_a_bad_setting(make_knell, url, settings, cause):
    result = make_knell(queue_config(url, **settings)).cli("check")
    assert result.returncode == 2
    assert re.search(rf"knell.yaml:\d+:\d+: .*{re.escape(cause)}", result.stderr)
    assert "s3cret" not in result.stderr
