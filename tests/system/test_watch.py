"""A watched Redis on a good day: tracking, values, cancels, routes and forwarding."""

import base64
from datetime import datetime

import pytest

from harness.faults import SteppedClock
from harness.knell import SANITIZED
from harness.redis_server import RedisServer
from harness.waiting import now_ms, wait_for, wait_until_ms
from harness.watching import (
    AT_ONCE_MS,
    HOUR_MS,
    SOON_MS,
    by_key,
    evict_all_with_a_ttl,
    fire_marker,
    source_of,
    wait_for_source,
    watch_config,
)


@pytest.fixture
def watch(start_knell, server, receiver):
    def start(*routes, **source):
        config = watch_config(server.url, receiver, routes or [{"tag": "T"}], **source)
        return wait_for_source(start_knell(config))

    return start


def test_an_expiry_carries_the_value_that_redis_no_longer_has(watch, client, receiver):
    knell = watch()
    client.set("cart:9--T", '{"n":2}', px=HOUR_MS)
    wait_for_source(knell, timers=1)
    deadline_ms = now_ms() + SOON_MS
    client.pexpireat("cart:9--T", deadline_ms)

    event = receiver.wait_for_key("cart:9--T")
    assert (event["source"], event["type"]) == ("knell/redis/shop", "knell.key.expired")
    assert event["data"].pop("deadline_ms") == pytest.approx(deadline_ms, abs=2)
    assert event["data"] == {
        "key": "cart:9--T",
        "name": "cart:9",
        "tag": "T",
        "db": 0,
        "value": '{"n":2}',
        "route": "T",
    }
    assert receiver.requests[0].received_ms >= deadline_ms
    assert not client.exists("cart:9--T")
    wait_for_source(knell, timers=0, expired=1, presumed=0, gaps=0)


def test_keys_fire_although_redis_would_take_minutes_to_notice(watch, client, receiver):
    """Redis samples keys with a TTL, and stops as soon as few of a sample are overdue."""
    client.eval("for i = 1, 100000 do redis.call('SET', 'other:' .. i, 1, 'EX', 3600) end", 0)
    watch()
    count = 500 if SANITIZED else 2000
    with client.pipeline(transaction=False) as pipeline:
        for number in range(count):
            pipeline.set(f"{number}--T", number, px=1000)
        pipeline.execute()

    wait_for(lambda: len(receiver.requests) >= count, "every key")
    events = by_key(receiver.wait_for_events(count))
    assert set(events) == {f"{number}--T" for number in range(count)}
    assert {event["type"] for event in events.values()} == {"knell.key.expired"}


def test_the_event_has_the_last_value_or_says_why_not(watch, client, receiver):
    knell = watch({"tag": "T"}, {"tag": "BARE", "value": False})
    for key in ["append--T", "keep--T", "count--T", "old name--T", "unwanted--BARE"]:
        client.set(key, 1, px=HOUR_MS)
    client.set("full--T", "x" * 2**20, px=HOUR_MS)
    client.set("large--T", "x" * (2**20 + 1), px=HOUR_MS)
    client.set("empty--T", "", px=HOUR_MS)
    client.hset("hash--T", "a", 1)
    client.pexpire("hash--T", HOUR_MS)
    wait_for_source(knell, timers=9)
    client.append("append--T", "2")
    client.set("keep--T", "kept", keepttl=True)
    client.incr("count--T")
    client.rename("old name--T", "renamed--T")
    client.copy("count--T", "copied--T")
    wait_for_source(knell, timers=10)
    for key in client.keys("*--*"):
        client.pexpire(key, 300)

    found = {
        key: event["data"].get("value_missing", event["data"]["value"])
        for key, event in by_key(receiver.wait_for_events(10)).items()
    }
    assert found == {
        "append--T": "12",
        "keep--T": "kept",
        "count--T": "2",
        "renamed--T": "1",
        "copied--T": "2",
        "full--T": "x" * 2**20,
        "large--T": "too_large",
        "empty--T": "",
        "hash--T": "type",
        "unwanted--BARE": "not_wanted",
    }


def test_a_string_that_was_replaced_unheard_leaves_no_stale_value(watch, client, receiver):
    knell = watch()
    client.set("a--T", "old", px=HOUR_MS)
    wait_for_source(knell, timers=1)
    client.sadd("members", "x")
    client.sunionstore("a--T", ["members"])
    client.pexpire("a--T", SOON_MS)

    data = receiver.wait_for_key("a--T")["data"]
    assert (data["value"], data["value_missing"]) == (None, "type")


def test_cancelled_keys_never_fire_and_inspect_says_why(watch, client, receiver):
    knell = watch()
    cancels = {
        "deleted": client.delete,
        "overwritten": lambda key: client.set(key, "for ever"),
        "ttl": client.persist,
        "renamed": lambda key: client.rename(key, "elsewhere"),
    }
    keys = [f"{number}--T" for number in range(len(cancels))]
    for key in [*keys, "later--T"]:
        client.set(key, "x", px=HOUR_MS)
    wait_for_source(knell, timers=5)
    deadline_ms = now_ms() + SOON_MS
    for key, cancel in zip(keys, cancels.values(), strict=True):
        client.pexpireat(key, deadline_ms)
        cancel(key)
    client.pipeline().pexpireat("later--T", deadline_ms).pexpire("later--T", HOUR_MS).execute()

    wait_for_source(knell, timers=1)
    wait_until_ms(deadline_ms)
    fire_marker(client, receiver)
    assert receiver.keys() == ["marker--T"]
    assert knell.dead() == []
    for key, word in zip(keys, cancels, strict=True):
        assert word in knell.output("inspect", key).lower()


def test_keys_from_before_the_start_are_found_in_every_database(watch, server, receiver):
    for db in (0, 3, 15):
        with server.client(db=db) as client, client.pipeline(transaction=False) as pipeline:
            for number in range(700):
                pipeline.set(f"{number}--T", db, px=HOUR_MS)
                pipeline.set(f"lasting:{number}--T", db)
                pipeline.set(f"{number}--TOO", db, px=HOUR_MS)
            pipeline.execute()
    wait_for_source(watch(), timers=2100, gaps=0)

    server.client(db=15).pexpire("7--T", AT_ONCE_MS)
    data = receiver.wait_for_key("7--T")["data"]
    assert (data["db"], data["value"]) == (15, "15")


def test_a_prefix_is_hidden_from_match_and_name(watch, server, receiver):
    watch({"match": "order:*"}, prefix="laravel_database_")
    client = server.client(db=1)
    client.set("laravel_database_reorder:1--T", "x", px=100)
    client.set("laravel_database_order:1--T", "x", px=300)

    (event,) = receiver.wait_for_events(1)
    assert (event["data"]["name"], event["data"]["db"]) == ("order:1", 1)


@pytest.mark.parametrize("route", [{"tag": "T"}, {"match": "order:[0-9]--T"}])
def test_java_and_json_keys_pass_the_servers_patterns(watch, client, receiver, route):
    knell = watch(route)
    keys = [b"\xac\xed\x00\x05t\x00\x0aorder:1--T", b'"order:1--T"']
    for key in keys:
        client.set(key, "x", px=HOUR_MS)
    wait_for_source(knell, timers=2)
    for key in keys:
        client.pexpire(key, AT_ONCE_MS)

    events = [event["data"] for event in receiver.wait_for_events(2)]
    assert {base64.b64decode(data["key_base64"]) for data in events} == set(keys)
    assert {(data["key"], data["value"]) for data in events} == {("order:1--T", "x")}


def test_redis_filters_and_knells_own_keys_are_never_routed(watch, client, receiver):
    knell = watch({"tag": "T"}, {"match": "knell:*"}, {"match": "*", "to": "none"})
    client.set("knell:mine--T", "x", px=1)
    client.set("unrelated", "x", px=1)
    fire_marker(client, receiver)
    assert receiver.keys() == ["marker--T"]
    assert source_of(knell)["notifications"] == 3


def types_and_values(events):
    return [(event["type"].removeprefix("knell.key."), event["data"]["value"]) for event in events]


def test_each_notification_is_forwarded_once_and_in_order(start_knell, server, client, receiver):
    routes = [
        {"tag": "T", "events": ["changed", "removed"], "value": True},
        {"match": "user:*", "events": ["del"]},
    ]
    config = watch_config(server.url, receiver, routes)
    config["destinations"]["hook"]["order"] = "strict"
    wait_for_source(start_knell(config))

    client.set("user:1--T", "a", px=HOUR_MS)
    receiver.wait_for_events(2)
    client.pipeline().append("user:1--T", "b").append("user:1--T", "c").execute()
    receiver.wait_for_events(4)
    client.delete("user:1--T")
    client.hset("user:2--T", "a", 1)
    events = receiver.wait_for_events(6)
    assert types_and_values(events) == [
        ("set", "a"),
        ("expire", "a"),
        ("append", None),
        ("append", "abc"),
        ("del", "abc"),
        ("hset", None),
    ]
    assert [events[i]["data"]["value_missing"] for i in (2, 5)] == ["changed", "type"]
    assert len({event["id"] for event in events}) == 6


def test_without_tracking_knell_only_listens(watch, server, client, receiver):
    knell = watch({"tag": "T", "events": ["set", "expired"]}, track=False)
    client.set("a--T", "x", px=50)

    events = sorted(receiver.wait_for_events(2), key=lambda event: event["type"])
    assert [(event["type"], event["data"]["value_missing"]) for event in events] == [
        ("knell.key.expired", "unseen"),
        ("knell.key.set", "not_wanted"),
    ]
    assert not {"cmdstat_eval", "cmdstat_scan"} & set(server.info("commandstats"))
    assert source_of(knell)["timers"] == 0


def test_from_keeps_sources_apart(start_knell, server, client, receiver, cleanup, tmp_path):
    other = cleanup.enter_context(RedisServer(tmp_path))
    routes = [{"tag": "T", "from": "shop"}, {"tag": "U", "from": "other"}]
    config = watch_config(server.url, receiver, routes)
    config["redis"]["other"] = {"url": other.url, "group": False}
    knell = start_knell(config)
    wait_for(lambda: knell.status()["healthy"], "both sources")
    for each in (client, other.client()):
        each.set("a--T", "x", px=200)
        each.set("a--U", "x", px=200)

    receiver.wait_for_events(2)
    fire_marker(client, receiver)
    assert sorted((event["source"], event["data"]["key"]) for event in receiver.events()) == [
        ("knell/redis/other", "a--U"),
        ("knell/redis/shop", "a--T"),
        ("knell/redis/shop", "marker--T"),
    ]


def test_a_reload_follows_new_routes_without_a_gap(watch, server, client, receiver):
    knell = watch({"tag": "T", "value": False}, {"tag": "OLD"})
    for key in ["a--T", "b--OLD", "c--NEW", "d--NEW"]:
        client.set(key, "x", px=HOUR_MS)
    wait_for_source(knell, timers=2)

    routes = [{"tag": ["T", "NEW"], "events": ["expired", "gap"]}, {"tag": "H", "events": "hset"}]
    knell.configure(watch_config(server.url, receiver, routes))
    knell.output("reload")
    wait_for_source(knell, timers=3)
    client.hset("e--H", "a", 1)
    for key in ["b--OLD", "a--T", "c--NEW"]:
        client.pexpire(key, AT_ONCE_MS)

    receiver.wait_for_events(3)
    fire_marker(client, receiver)
    values = {key: event["data"]["value"] for key, event in by_key(receiver.events()).items()}
    assert values == {"a--T": "x", "c--NEW": "x", "e--H": None, "marker--T": values["marker--T"]}
    assert server.call("PUBSUB", "NUMPAT") == 3
    wait_for_source(knell, gaps=0)


def test_a_paused_server_is_waited_for(watch, server, client, receiver):
    knell = watch()
    client.set("a--T", "x", px=HOUR_MS)
    wait_for_source(knell, timers=1)
    client.pexpire("a--T", 200)
    server.call("CLIENT", "PAUSE", 700, "WRITE")

    event = receiver.wait_for_key("a--T")
    assert (event["type"], event["data"]["value"]) == ("knell.key.expired", "x")


@pytest.mark.parametrize("skew_ms", [HOUR_MS, -HOUR_MS])
def test_deadlines_go_by_redis_clock(start_knell, server, client, receiver, tmp_path, skew_ms):
    """The key is evicted, so that nothing but knell's own idea of the time can fire it."""
    clock = SteppedClock(tmp_path / "clock")
    knell = start_knell(watch_config(server.url, receiver), env=clock.env)
    deadline_ms = now_ms() + SOON_MS
    client.set("a--T", "x", pxat=deadline_ms)
    wait_for_source(knell, timers=1)
    evict_all_with_a_ttl(server)
    clock.step(skew_ms)

    receiver.wait_for_key("a--T")
    assert receiver.requests[0].received_ms >= deadline_ms


def test_a_deadline_in_the_past_never_dates_an_event_in_the_future(watch, client, receiver):
    """Redis calls it `del`, and Valkey `expired`."""
    knell = watch({"tag": "T", "events": "removed", "value": True})
    client.set("a--T", "x", px=HOUR_MS)
    wait_for_source(knell, timers=1)
    client.expire("a--T", 0)

    event = receiver.wait_for_key("a--T")
    assert datetime.fromisoformat(event["time"]).timestamp() * 1000 <= now_ms()
    assert event["data"]["value"] == "x"
    wait_for_source(knell, timers=0)
