"""A group whose members, destinations and Redis fail."""

import threading
import time

import pytest

from harness.groups import (
    SHARDS,
    TAKEOVER_LIMIT_S,
    assert_expired_with_values,
    count_mirrored,
    destroy,
    freeze,
    group_of,
    member_config,
    mirror_keys,
    repeats,
    set_keys,
    shard_of,
    thaw,
    wait_for_keys,
    wait_until_idle,
    wait_until_mirrored,
    wait_until_settled,
    wait_until_shared,
)
from harness.ports import free_port
from harness.proxy import Proxy
from harness.redis_server import Cluster, SentinelSet, slot_of
from harness.waiting import wait_for
from harness.watching import HOUR_MS, least_acl, wait_for_problem

WITH_GAPS = [{"tag": "T", "events": ["expired", "gap"]}]


@pytest.fixture
def join(start_knell, server, receiver):
    def start(url=server.url, hook_url=receiver.url, **options):
        return start_knell(member_config(url, hook_url, **options))

    return start


def ids_tried(receiver):
    return {event["id"] for request in receiver.requests for event in request.events}


def test_the_events_of_a_member_that_dies_with_its_disk_are_delivered_with_their_ids(
    join, client, receiver
):
    receiver.answer = lambda request: 500
    doomed, survivor = wait_until_shared([join(routes=WITH_GAPS), join(routes=WITH_GAPS)])
    undelivered = set_keys(client, "undelivered", 40, in_ms=500)
    wait_until_mirrored(client, letters=40)
    wait_for(lambda: len(ids_tried(receiver)) == 40, "the first attempts")
    first_ids = ids_tried(receiver)
    wait_for(lambda: count_mirrored(client, "r") == 0, "a checkpoint past those keys")
    cancelled = set_keys(client, "cancelled", 40, in_ms=4000)
    due_meanwhile = set_keys(client, "due", 40, in_ms=3500)
    wait_until_settled(client, cancelled + due_meanwhile)

    destroy(doomed)
    died = time.monotonic()
    client.delete(*cancelled)
    set_meanwhile = set_keys(client, "set", 40, in_ms=HOUR_MS)
    short_lived = set_keys(client, "short", 40, in_ms=100)
    wait_for(lambda: client.exists(*short_lived) == 0, "Redis to expire the short-lived keys")
    receiver.answer = lambda request: 200

    events = wait_for_keys(receiver, undelivered)
    assert time.monotonic() - died < TAKEOVER_LIMIT_S
    assert {event["id"] for event in events.values()} <= first_ids
    assert_expired_with_values(events | wait_for_keys(receiver, due_meanwhile))
    assert {each["type"] for each in wait_for_keys(receiver, short_lived).values()} == {
        "knell.key.expired"
    }
    wait_for(lambda: survivor.status()["timers"] == len(set_meanwhile), "the cancels")
    wait_until_idle([survivor])
    # So no gap event, no cancelled key and no repeat.
    assert sorted(receiver.keys()) == sorted(undelivered + due_meanwhile + short_lived)


@pytest.mark.parametrize("disk", ["its old disk", "a new disk"])
def test_a_member_that_replaces_a_dead_one_causes_no_gap(disk, join, client, receiver):
    doomed, survivor = wait_until_shared([join(routes=WITH_GAPS), join(routes=WITH_GAPS)])
    cancelled = set_keys(client, "cancelled", 40, in_ms=4000)
    wait_until_mirrored(client, keys=40)
    doomed.kill()
    client.delete(*cancelled)
    short_lived = set_keys(client, "short", 40, in_ms=100)
    wait_for(lambda: client.exists(*short_lived) == 0, "Redis to expire the short-lived keys")
    replacement = doomed.start() if disk == "its old disk" else join(routes=WITH_GAPS)

    wait_for_keys(receiver, short_lived)
    wait_until_idle(wait_until_shared([survivor, replacement]))
    assert sorted(receiver.keys()) == sorted(short_lived)


@pytest.mark.parametrize("fault", ["hangs", "is cut off"])
def test_a_member_that_drops_out_is_replaced_and_sends_nothing_stale_on_its_return(
    fault, join, server, client, receiver, cleanup
):
    proxy = cleanup.enter_context(Proxy(server.port))
    members = wait_until_shared([join(proxy.url), join()])
    keys = set_keys(client, "due", 60, in_ms=2500)
    cancelled = set_keys(client, "cancelled", 60, in_ms=3000)
    wait_until_settled(client, keys + cancelled)

    freeze(members[0]) if fault == "hangs" else proxy.stall()
    dropped_out = time.monotonic()
    client.delete(*cancelled)
    assert_expired_with_values(wait_for_keys(receiver, keys))
    assert time.monotonic() - dropped_out < TAKEOVER_LIMIT_S

    thaw(members[0]) if fault == "hangs" else proxy.resume()
    wait_until_shared(members)
    later = set_keys(client, "later", 60, in_ms=500)
    wait_for_keys(receiver, later)
    wait_until_idle(members)
    assert sorted(receiver.keys()) == sorted(keys + later)


def test_a_member_that_stops_hearing_but_still_writes_passes_no_gap_on(
    join, server, client, receiver, cleanup
):
    proxy = cleanup.enter_context(Proxy(server.port))
    deaf, other = wait_until_shared([join(proxy.url, routes=WITH_GAPS), join(routes=WITH_GAPS)])
    keys = set_keys(client, "due", 60, in_ms=2500)
    wait_until_settled(client, keys)
    proxy.target_port = free_port()
    for connection in proxy.connections:
        if b"PSUBSCRIBE" in connection.sent:
            connection.cut()

    assert_expired_with_values(wait_for_keys(receiver, keys))
    assert group_of(deaf)["shards_here"] == 0
    wait_until_idle([other])
    assert sorted(receiver.keys()) == sorted(keys)


def test_a_member_that_cannot_renew_stops_sending(join, server, client, receiver, cleanup):
    proxy = cleanup.enter_context(Proxy(server.port))
    receiver.answer = lambda request: 410 if request.keys[0].startswith("dead") else 500
    member = wait_until_shared([join(proxy.url)])[0]
    keys = set_keys(client, "failing", 10, in_ms=300)
    set_keys(client, "dead", 40, in_ms=300)
    wait_for(lambda: member.status()["dead"] == 40, "the dead letters")

    proxy.stop()
    wait_for(lambda: group_of(member)["shards_here"] == 0, "the leases to lapse")
    wait_for(lambda: member.status()["destinations"][0]["in_flight"] == 0, "the last attempts")
    attempts = len(receiver.requests)
    wait_for_problem(member, "does not hear the group", of=group_of)
    time.sleep(0.5)  # More than two of its retries.
    assert len(receiver.requests) == attempts
    listed = member.cli("dead", "list", "--json")
    assert (listed.returncode, len(listed.stdout.splitlines())) == (1, 40)
    assert "other members of group g cannot be reached" in listed.stderr

    receiver.answer = lambda request: 200
    proxy.start()
    assert_expired_with_values(wait_for_keys(receiver, keys))


def test_events_leave_a_member_whose_own_destination_is_down(
    join, client, receiver, start_receiver
):
    crashing = start_receiver()
    members = wait_until_shared([join(hook_url=crashing.url), join()])
    crashing.stop()
    keys = set_keys(client, "due", 40, in_ms=300)
    started = time.monotonic()

    assert_expired_with_values(wait_for_keys(receiver, keys))
    assert time.monotonic() - started < TAKEOVER_LIMIT_S
    assert group_of(members[0])["members"][0]["state"] == "standing aside"

    crashing.start()
    wait_for(lambda: group_of(members[0])["shards_here"] == 1, "a shard on trial")
    set_keys(client, "trial", 600, in_ms=300)
    wait_until_shared(members)
    wait_until_idle(members)
    wait_for(lambda: len(receiver.keys() + crashing.keys()) >= 640, "every event")
    assert len(receiver.keys() + crashing.keys()) == len({*receiver.keys(), *crashing.keys()})


def test_a_stop_waits_for_a_slow_request_and_serves_other_destinations_meanwhile(
    start_knell, server, client, receiver, start_receiver, cleanup
):
    may_answer = threading.Event()
    cleanup.callback(may_answer.set)
    slow = start_receiver(lambda request: may_answer.wait() and 200)
    config = member_config(server.url, receiver.url, [{"tag": "T", "to": ["hook", "slow"]}])
    config["destinations"]["slow"] = {"http": {"url": slow.url}}
    leaving = wait_until_shared([start_knell(config)])[0]
    client.set("{a}first--T", "x", px=100)
    slow.wait_for_requests(1)
    staying = start_knell(config)

    leaving.process.terminate()
    wait_for(lambda: group_of(staying)["shards_here"] == SHARDS - 1, "all the other shards")
    client.set("{a}second--T", "x", px=100)
    receiver.wait_for_key("{a}second--T")
    assert (leaving.running, len(slow.requests)) == (True, 1)
    may_answer.set()
    assert leaving.wait() == 0
    slow.wait_for_key("{a}second--T")
    wait_until_idle(wait_until_shared([staying]))
    assert (len(receiver.requests), len(slow.requests)) == (2, 2)


def test_a_slow_request_keeps_its_shard_working_where_it_is(join, client, receiver):
    may_answer = threading.Event()
    receiver.answer = lambda request: (request.keys != ["{a}slow--T"] or may_answer.wait()) and 200
    old = wait_until_shared([join()])[0]
    client.set("{a}slow--T", "x", px=100)
    receiver.wait_for_requests(1)
    new = join(routes=[{"tag": ["T", "U"]}])
    wait_for(lambda: group_of(new)["shards_here"] == SHARDS - 1, "all the other shards")

    client.set("{a}quick--T", "x", px=100)
    receiver.wait_for_key("{a}quick--T")
    assert group_of(old)["shards_here"] == 1
    may_answer.set()


def test_a_member_that_crashed_resumes_from_its_disk_without_waiting_for_its_leases(
    join, client, receiver
):
    receiver.answer = lambda request: 500
    member = wait_until_shared([join()])[0]
    undelivered = set_keys(client, "undelivered", 30, in_ms=300)
    wait_until_mirrored(client, letters=30)
    member.kill()
    seconds, _ = client.time()
    for key in mirror_keys(client).values():
        client.hset(key, "until", (seconds + 19) * 1000)

    receiver.answer = lambda request: 200
    member.start()
    assert_expired_with_values(wait_for_keys(receiver, undelivered))
    assert client.time()[0] < seconds + 19
    wait_until_idle([member])
    assert repeats(receiver) == []


def test_members_restore_the_mirror_after_a_flush(join, client, receiver):
    receiver.answer = lambda request: 500
    members = wait_until_shared([join(), join()])
    undelivered = set_keys(client, "undelivered", 40, in_ms=300)
    flushed = set_keys(client, "flushed", 30, in_ms=HOUR_MS)
    wait_until_mirrored(client, keys=30, letters=40)

    client.flushall()
    wait_until_mirrored(client, keys=0, letters=70)
    members.pop().stop()
    receiver.answer = lambda request: 200

    assert_expired_with_values(wait_for_keys(receiver, undelivered))
    wait_for(lambda: len(members[0].dead()) == 30, "the dead letters")
    dead = {(each["event"]["data"]["key"], each["reason"]) for each in members[0].dead()}
    assert dead == {(key, "flushed") for key in flushed}


def test_a_member_that_was_stopped_while_redis_lost_its_data_restores_its_part(
    join, server, client, receiver
):
    receiver.answer = lambda request: 500
    away = wait_until_shared([join()])[0]
    undelivered = set_keys(client, "undelivered", 30, in_ms=300)
    tracked = set_keys(client, "tracked", 30, in_ms=2500)
    wait_for(lambda: count_mirrored(client, "e") >= 30, "the mirror")
    away.stop()
    server.restart()
    other = wait_until_shared([join()])[0]
    receiver.answer = lambda request: 200

    away.start()
    assert_expired_with_values(wait_for_keys(receiver, undelivered))
    assert all(
        key == each["data"]["value"] for key, each in wait_for_keys(receiver, tracked).items()
    )
    wait_until_shared([away, other])
    assert repeats(receiver) == []


def test_members_carry_on_while_redis_is_full(join, server, client, receiver):
    receiver.answer = lambda request: 500
    members = wait_until_shared([join(group_memory="64MiB"), join(group_memory="64MiB")])
    keys = set_keys(client, "due", 60, in_ms=1500)
    wait_until_mirrored(client, keys=60)
    server.call("CONFIG", "SET", "maxmemory", "1")

    for member in members:
        assert "from their own disks" in wait_for_problem(member, "Redis is full", of=group_of)
    lease = mirror_keys(client)[0]
    until = client.hget(lease, "until")
    wait_for(lambda: client.hget(lease, "until") > until, "a renewal")
    receiver.answer = lambda request: 200 if request.keys[0] in keys[:30] else 500
    assert_expired_with_values(wait_for_keys(receiver, keys[:30]))

    server.call("CONFIG", "SET", "maxmemory", "0")
    wait_until_mirrored(client, keys=0, letters=30)
    wait_for(lambda: not any(group_of(each)["problem"] for each in members), "the all-clear")
    assert repeats(receiver) == []


def test_the_mirror_stays_within_group_memory(join, client, receiver):
    limit = 256 * 1024
    members = wait_until_shared([join(group_memory=f"{limit}B") for _ in range(2)])
    keys = [f"{number}--T" for number in range(1000)]
    with client.pipeline(transaction=False) as pipeline:
        for key in keys:
            pipeline.set(key, "v" * 1000, px=HOUR_MS)
        pipeline.execute()

    wait_for_problem(members[0], "group_memory", of=group_of)
    wait_for(lambda: members[0].status()["timers"] == 1000, "every key to be tracked")
    used = sum(client.memory_usage(key, samples=0) for key in mirror_keys(client).values())
    assert limit / 4 < used < 1.3 * limit

    # Its successor has to find the keys that the mirror lacks.
    members.pop().stop()
    wait_until_shared(members, mirrored=False)
    wait_for(lambda: members[0].status()["timers"] == 1000, "the scan")
    for key in keys[20:]:
        client.pexpire(key, 300)
    assert {len(each["data"]["value"]) for each in wait_for_keys(receiver, keys[20:]).values()} == {
        1000
    }
    wait_until_mirrored(client, keys=20, letters=0)
    assert repeats(receiver) == []


def test_the_default_memory_limit_is_a_tenth_of_maxmemory(join, server):
    server.call("CONFIG", "SET", "maxmemory", 50_000_000)
    member = join()
    wait_for(lambda: group_of(member)["memory_limit_bytes"] == 5_000_000, "the limit")


def test_events_that_never_reached_the_mirror_leave_when_their_disk_is_back(join, client, receiver):
    receiver.answer = lambda request: 500
    first = wait_until_shared([join(group_memory="1KiB")], mirrored=False)[0]
    keys = set_keys(client, "due", 30, in_ms=300)
    wait_for(lambda: len(ids_tried(receiver)) == 30, "the first attempts")
    first.stop()
    wait_until_shared([join(group_memory="1KiB")], mirrored=False)
    receiver.answer = lambda request: 200

    first.start()
    assert_expired_with_values(wait_for_keys(receiver, keys))
    assert len(ids_tried(receiver)) == 30


def test_two_groups_on_one_redis_say_so_and_each_delivers(join, client, receiver, start_receiver):
    other_receiver = start_receiver()
    members = [join(), join(hook_url=other_receiver.url, group="other")]
    for member in members:
        wait_until_shared([member])
    keys = set_keys(client, "due", 20, in_ms=500)

    assert_expired_with_values(wait_for_keys(receiver, keys))
    assert_expired_with_values(wait_for_keys(other_receiver, keys))
    wait_for(lambda: "group g shares this Redis with group other" in members[0].log, "a warning")
    wait_for(lambda: "group other shares this Redis with group g" in members[1].log, "a warning")


def test_a_wrong_type_under_a_shards_key_is_reported_and_left_alone(join, client, receiver):
    members = wait_until_shared([join()])
    keys = set_keys(client, "due", 100, in_ms=2500)
    spoiled = mirror_keys(client)[shard_of(keys[0])]
    client.set(spoiled, "somebody else's")

    problem = wait_for_problem(members[0], "WRONGTYPE", of=group_of)
    assert spoiled.decode() in problem
    assert_expired_with_values(wait_for_keys(receiver, keys))
    assert client.get(spoiled) == b"somebody else's"

    client.delete(spoiled)
    wait_until_shared([*members, join()])
    assert repeats(receiver) == []


def test_a_mirror_from_a_newer_release_is_reported_and_left_alone(join, client, receiver):
    wait_until_shared([join()])[0].stop()
    for key in mirror_keys(client).values():
        client.hset(key, mapping={"format": 2, "x:unknown": "field"})
    before = {key: client.hgetall(key) for key in mirror_keys(client).values()}

    member = wait_until_shared([join()], mirrored=False)[0]
    assert "upgrade" in wait_for_problem(member, "format 2, from a newer release", of=group_of)
    assert_expired_with_values(wait_for_keys(receiver, set_keys(client, "due", 50, in_ms=500)))
    member.stop()
    assert {key: client.hgetall(key) for key in before} == before


def test_a_malformed_field_is_skipped_and_its_key_found_again(join, client, receiver):
    first = wait_until_shared([join()])[0]
    keys = set_keys(client, "due", 10, in_ms=HOUR_MS)
    wait_until_mirrored(client, keys=10)
    first.stop()
    shard = mirror_keys(client)[shard_of(keys[0])]
    client.hset(shard, mapping={f"k:0:{keys[0]}": b"\xff", "e:x": b"\xff", "k:x": "x"})

    second = wait_until_shared([join()])[0]
    assert "skipped the malformed field" in second.log
    for key in keys:
        client.pexpire(key, 500)
    assert_expired_with_values(wait_for_keys(receiver, keys))


@pytest.mark.parametrize("forbidden", ["-evalsha", "-hset -hdel"])
def test_an_acl_that_forbids_the_mirror_is_reported_and_loses_nothing(
    forbidden, join, server, client, receiver
):
    server.add_user("knell", "secret", "~*", "&*", "+@all", *forbidden.split())
    members = [join(username="knell", password="secret") for _ in range(2)]
    assert "knell check" in wait_for_problem(members[0], "cannot write", of=group_of)
    wait_for(lambda: sum(group_of(each)["shards_here"] for each in members) == SHARDS, "holders")
    assert_expired_with_values(wait_for_keys(receiver, set_keys(client, "due", 50, in_ms=500)))
    set_keys(client, "later", 50, in_ms=HOUR_MS)

    server.call("ACL", "SETUSER", "knell", "+@all")
    wait_until_shared(members)
    wait_until_mirrored(client, keys=50)
    assert repeats(receiver) == []


def test_a_group_works_under_the_acl_that_check_prints(join, make_knell, server, client, receiver):
    checker = make_knell(member_config(server.url, receiver.url))
    server.add_user("knell", "secret", *least_acl(checker, server))
    receiver.answer = lambda request: 410
    members = wait_until_shared([join(username="knell", password="secret") for _ in range(2)])
    client.flushall()
    wait_for(lambda: len(mirror_keys(client)) == SHARDS, "the mirror to be written again")
    set_keys(client, "due", 20, in_ms=500)
    wait_for(lambda: len(members[0].dead()) == 20, "the dead letters")
    members.pop().stop()
    wait_until_shared(members)
    assert len(members[0].dead()) == 20
    assert server.call("ACL", "LOG") == []


def test_a_reload_with_new_credentials_keeps_the_shards(join, server, client, receiver):
    server.add_user("knell", "secret", "~*", "&*", "+@all")
    members = wait_until_shared([join(), join()])
    keys = set_keys(client, "due", 50, in_ms=HOUR_MS)
    members[0].configure(
        member_config(server.url, receiver.url, username="knell", password="secret")
    )
    members[0].output("reload")
    wait_until_shared(members)
    for key in keys:
        client.pexpire(key, 1000)
    assert_expired_with_values(wait_for_keys(receiver, keys))
    assert repeats(receiver) == []


def test_a_group_follows_a_sentinel_failover(tmp_path, cleanup, start_knell, receiver):
    redis = cleanup.enter_context(SentinelSet(tmp_path))
    config = member_config(redis.urls, receiver.url, sentinel=redis.name)
    members = wait_until_shared([start_knell(config), start_knell(config)])
    keys = set_keys(redis.client(), "due", 60, in_ms=HOUR_MS)
    wait_until_mirrored(redis.client(), keys=60)
    redis.wait_for_replication()

    redis.master.kill()
    client = redis.failover().client()
    keys += set_keys(client, "after", 60, in_ms=HOUR_MS)
    wait_until_mirrored(client, keys=120)
    wait_until_shared(members)
    members.pop().stop()
    wait_until_shared(members)
    for key in keys:
        client.pexpire(key, 500)
    assert_expired_with_values(wait_for_keys(receiver, keys))
    assert repeats(receiver) == []


def test_a_group_follows_a_clusters_resharding_and_failover(
    tmp_path, cleanup, start_knell, receiver
):
    cluster = cleanup.enter_context(Cluster(tmp_path, replicas=True))
    config = member_config(cluster.url, receiver.url)
    members = wait_until_shared([start_knell(config) for _ in range(3)])
    first, second, third = cluster.masters
    keys = set_keys(cluster.client(), "due", 150, in_ms=HOUR_MS)

    def count_keys():
        return sum(count_mirrored(master.client(), "k") for master in cluster.masters)

    wait_for(lambda: count_keys() == 150, "the mirror")
    assert all(count_mirrored(master.client(), "k") > 20 for master in cluster.masters)
    moved = [key for key in keys if cluster.master_of(key) is first][:3]
    for key in [*moved, *list(mirror_keys(first.client()).values())[:3]]:
        cluster.move_slot(slot_of(key), second)
    cluster.failover(third, kill=True)
    wait_until_shared(members)
    members.pop().stop()
    wait_until_shared(members)

    client = cluster.client()
    for key in keys:
        client.pexpire(key, 1000)
    assert_expired_with_values(wait_for_keys(receiver, keys))
    assert repeats(receiver) == []
    receiver.answer = lambda request: 410
    set_keys(client, "dead", 30, in_ms=300)
    wait_for(lambda: members[0].status()["dead"] == 30, "the dead letters")
    assert len(members[0].dead()) == 30
