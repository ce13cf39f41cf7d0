"""What a watched Redis does unheard: downtime, cut links, restarts, eviction and flushes."""

import os

import pytest

from harness.faults import faulty
from harness.full_disk import DISK_BYTES
from harness.proxy import Proxy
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
    wait_for_problem,
    wait_for_source,
    watch_config,
)

ROUTES = [{"tag": "T", "events": ["expired", "gap"]}, {"tag": "HELD", "presumed": "hold"}]


@pytest.fixture
def proxy(cleanup, server):
    return cleanup.enter_context(Proxy(server.port))


@pytest.fixture
def knell(start_knell, proxy, receiver):
    return wait_for_source(start_knell(watch_config(proxy.url, receiver, ROUTES)))


@pytest.fixture(params=["stopped", "cut off"])
def gap(request, knell, proxy):
    """What begins a gap, and what ends it."""
    return (knell.stop, knell.start) if request.param == "stopped" else (proxy.stop, proxy.start)


def track(knell, client, keys, ttl_ms):
    """Sets each key to its own name, and returns their deadline once knell has them all."""
    timers = source_of(knell)["timers"]
    deadline_ms = now_ms() + ttl_ms
    for key in keys:
        client.set(key, key, pxat=deadline_ms)
    wait_for_source(knell, timers=timers + len(keys))
    return deadline_ms


def gap_events(receiver):
    return [event["data"] for event in receiver.events() if event["type"] == "knell.source.gap"]


def dead_reasons(knell, count):
    wait_for(lambda: knell.status()["dead"] >= count, f"{count} dead letters")
    return {letter["event"]["data"]["key"]: letter["reason"] for letter in knell.dead()}


def test_keys_that_expire_in_a_gap_are_presumed_afterwards(knell, gap, client, receiver):
    begin, end = gap
    deadline_ms = track(knell, client, ["a--T", "b--T", "c--HELD"], SOON_MS)
    began_ms = now_ms()
    begin()
    wait_for(lambda: not client.exists("a--T", "b--T", "c--HELD"), "Redis to expire them")
    ended_ms = now_ms()
    end()

    events = by_key(receiver.wait_for_events(3))
    assert set(events) == {"a--T", "b--T"}
    for key, event in events.items():
        assert event["type"] == "knell.key.presumed_expired"
        assert event["data"]["deadline_ms"] == pytest.approx(deadline_ms, abs=2)
        wanted = {"reason": "gap", "value": key, "value_unconfirmed": True}
        assert wanted.items() <= event["data"].items()
    (announced,) = gap_events(receiver)
    assert began_ms - 20_000 < announced["from_ms"] < deadline_ms
    assert announced["to_ms"] >= ended_ms
    assert dead_reasons(knell, 1) == {"c--HELD": "presumed"}
    assert "gap" in knell.output("inspect", "unknown--T")


def test_changes_in_a_gap_are_caught_up_with(knell, gap, client, receiver):
    begin, end = gap
    track(knell, client, ["deleted--T", "kept--T", "edited--T", "persisted--T"], HOUR_MS)
    begin()
    client.delete("deleted--T")
    client.persist("persisted--T")
    client.append("edited--T", "!")
    client.set("new--T", "new", px=HOUR_MS)
    end()

    wait_for_source(knell, timers=3, gaps=1)
    for key in ["kept--T", "edited--T", "new--T"]:
        client.pexpire(key, AT_ONCE_MS)
    events = by_key(receiver.wait_for_events(4))
    assert {key: event["data"]["value"] for key, event in events.items()} == {
        "kept--T": "kept--T",
        "edited--T": "edited--T!",
        "new--T": "new",
    }
    assert not any("value_unconfirmed" in event["data"] for event in events.values())
    assert "deleted" in knell.output("inspect", "deleted--T")


def test_a_key_extended_in_a_gap_keeps_waiting(knell, client, receiver):
    deadline_ms = track(knell, client, ["a--T"], SOON_MS)
    knell.stop()
    assert client.pexpire("a--T", HOUR_MS)
    wait_until_ms(deadline_ms)
    wait_for_source(knell.start(), timers=1)
    fire_marker(client, receiver)
    assert set(by_key(receiver.events())) == {"marker--T"}
    assert knell.dead() == []


def test_a_key_that_expires_in_a_gap_and_is_set_again_keeps_both_values(
    knell, gap, client, receiver
):
    begin, end = gap
    track(knell, client, ["a--T"], SOON_MS)
    begin()
    wait_for(lambda: not client.exists("a--T"), "Redis to expire it")
    client.set("a--T", "next", px=HOUR_MS)
    end()

    assert dead_reasons(knell, 1) == {"a--T": "presumed"}
    (letter,) = knell.dead()
    assert letter["event"]["data"]["value"] == "a--T"
    client.pexpire("a--T", AT_ONCE_MS)
    event = receiver.wait_for_key("a--T")
    assert (event["type"], event["data"]["value"]) == ("knell.key.expired", "next")
    assert event["id"] != letter["event"]["id"]


def test_keys_that_redis_left_overdue_fire_in_deadline_order(
    start_knell, cleanup, tmp_path, receiver
):
    server = cleanup.enter_context(RedisServer(tmp_path, "--enable-debug-command", "yes"))
    server.call("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    config = watch_config(server.url, receiver)
    config["destinations"]["hook"]["order"] = "strict"
    knell = wait_for_source(start_knell(config))
    keys = [f"{number}--T" for number in range(50)]
    first_ms = now_ms() + SOON_MS
    with server.client().pipeline() as writes:
        for number, key in enumerate(keys):
            writes.set(key, "x", pxat=first_ms + 5 * number)
        writes.execute()
    wait_for_source(knell, timers=len(keys))
    knell.stop()
    wait_until_ms(first_ms + 5 * len(keys))
    knell.start()

    receiver.wait_for_events(len(keys))
    assert receiver.keys() == keys


def test_keys_that_a_restart_of_redis_loses_fire_at_their_deadline(knell, server, client, receiver):
    deadline_ms = track(knell, client, ["a--T"], SOON_MS)
    track(knell, client, ["later--T"], HOUR_MS)
    server.restart()

    event = receiver.wait_for_key("a--T")
    assert (event["type"], event["data"]["reason"]) == ("knell.key.presumed_expired", "gap")
    assert next(r for r in receiver.requests if r.keys == ["a--T"]).received_ms >= deadline_ms
    wait_for_source(knell, timers=1)
    wait_for_source(knell.restart(), timers=1)
    fire_marker(server.client(), receiver)


def test_a_crash_repeats_an_event_under_its_id(knell, client, receiver):
    receiver.answer = lambda request: 500
    track(knell, client, ["a--T"], SOON_MS)
    receiver.wait_for_requests(1)
    knell.kill()
    receiver.answer = lambda request: 200
    knell.start()

    assert receiver.wait_for_key("a--T")["id"] == receiver.requests[0].events[0]["id"]


def test_a_subscriber_that_redis_drops_loses_no_waiting_key(knell, server, client, receiver):
    server.call("CONFIG", "SET", "client-output-buffer-limit", "pubsub 64kb 0 0")
    track(knell, client, ["before--T"], HOUR_MS)
    burst = """for i = 1, 5000 do redis.call('SET', 'lasting:' .. i .. '--T', 1) end
               for i = 1, 50 do redis.call('SET', i .. '--T', i, 'EX', 3600) end"""
    client.eval(burst, 0)

    wait_for_source(knell, timers=51, gaps=1)
    keys = ["before--T", *(f"{number}--T" for number in range(1, 51))]
    for key in keys:
        client.pexpire(key, AT_ONCE_MS)
    assert set(by_key(receiver.wait_for_events(52))) == set(keys)
    assert len(gap_events(receiver)) == 1


def test_an_evicted_key_fires_at_its_deadline(knell, server, client, receiver):
    deadline_ms = track(knell, client, ["a--T", "b--HELD", "rewritten--T"], SOON_MS)
    evict_all_with_a_ttl(server)
    client.set("rewritten--T", "for ever")

    (event,) = receiver.wait_for_events(1)
    assert receiver.requests[0].received_ms >= deadline_ms
    assert event["type"] == "knell.key.presumed_expired"
    assert (event["data"]["reason"], event["data"]["value"]) == ("evicted", "a--T")
    assert "value_unconfirmed" not in event["data"]
    assert dead_reasons(knell, 1) == {"b--HELD": "presumed"}
    wait_for_source(knell, timers=0, gaps=0)


def test_an_eviction_in_a_gap_is_not_taken_for_a_deletion(knell, gap, server, client, receiver):
    begin, end = gap
    track(knell, client, ["a--T"], HOUR_MS)
    begin()
    evict_all_with_a_ttl(server)
    end()
    wait_for_source(knell, timers=1, gaps=1)


@pytest.mark.parametrize("flush", [["FLUSHALL"], ["FLUSHDB"], ["SWAPDB", 0, 9]])
def test_flushed_keys_become_dead_letters(start_knell, server, client, receiver, flush):
    knell = wait_for_source(
        start_knell(watch_config(server.url, receiver, [{"tag": "T", "db": 0}]))
    )
    track(knell, client, ["far--T"], HOUR_MS)
    track(knell, client, ["near--T"], SOON_MS)
    server.call(*flush)
    client.set("after--T", "x", px=HOUR_MS)

    assert dead_reasons(knell, 2) == {"far--T": "flushed", "near--T": "flushed"}
    wait_for_source(knell, timers=1)
    assert receiver.events() == []
    knell.output("dead", "replay", "--match", "far--T")
    assert receiver.wait_for_key("far--T")["data"]["value"] == "far--T"


def test_a_flush_in_a_gap_takes_only_its_own_database(knell, server, client, receiver):
    cache = server.client(db=1)
    track(knell, cache, ["cached--T"], HOUR_MS)
    track(knell, client, ["survivor--T", "deleted--T"], HOUR_MS)
    track(knell, client, ["due--T"], SOON_MS)
    knell.stop()
    cache.flushdb()
    client.delete("deleted--T")
    wait_for(lambda: not client.exists("due--T"), "Redis to expire it")
    knell.start()

    assert receiver.wait_for_key("due--T")["type"] == "knell.key.presumed_expired"
    wait_for_source(knell, timers=1)
    assert dead_reasons(knell, 1) == {"cached--T": "flushed"}


def test_a_silent_server_is_noticed(start_knell, proxy, client, receiver):
    config = watch_config(proxy.url, receiver, ROUTES, timeout="1s")
    knell = wait_for_source(start_knell(config))
    proxy.stall()
    client.set("a--T", "x", px=HOUR_MS)
    wait_for_problem(knell, "no answer")
    proxy.resume()
    wait_for_source(knell, timers=1)
    wait_for(lambda: gap_events(receiver), "the gap to be announced")


def test_a_full_disk_is_a_gap(make_knell, server, client, receiver):
    knell = make_knell(watch_config(server.url, receiver, ROUTES))
    knell.env = faulty(folder=knell.data_dir, disk_bytes=DISK_BYTES)
    track(wait_for_source(knell.start()), client, ["tracked--T", "cancelled--T"], HOUR_MS)
    used_bytes = sum(path.stat().st_size for path in knell.data_dir.iterdir())
    filler = knell.data_dir / "filler"
    filler.touch()
    os.truncate(filler, DISK_BYTES - used_bytes)

    def is_refusing():
        client.append("tracked--T", "")
        return "disk is full" in (source_of(knell)["problem"] or "")

    wait_for(is_refusing, "the full disk to be noticed")
    client.set("missed--T", "x", px=HOUR_MS)
    client.delete("cancelled--T")
    client.pexpire("tracked--T", AT_ONCE_MS)
    assert receiver.wait_for_key("tracked--T")["type"] == "knell.key.expired"
    wait_for(lambda: source_of(knell)["timers"] == 0, "the cancel")

    filler.unlink()
    wait_for_source(knell, timers=1, gaps=1)
    wait_for(lambda: gap_events(receiver), "the gap to be announced")


def test_tracked_keys_survive_compaction(start_knell, server, client, receiver):
    knell = wait_for_source(start_knell(watch_config(server.url, receiver)))
    track(knell, client, [f"{number}--T" for number in range(600)], HOUR_MS)
    churn = iter(range(10**6))

    def has_compacted():
        client.set("churn--T", b"%d" % next(churn) * 100_000, px=HOUR_MS)
        return knell.status()["store"]["compactions"] > 0

    wait_for(has_compacted, "a compaction")
    knell.stop()
    server.stop()
    assert source_of(knell.start())["timers"] == 601


def test_the_keys_of_a_source_that_is_gone_are_dropped_once(knell, proxy, client, receiver):
    track(knell, client, ["a--T"], HOUR_MS)
    watching = knell.config
    proxy.stop()
    knell.configure({"routes": watching["routes"], "destinations": watching["destinations"]})
    knell.restart().restart()
    assert knell.log.count("redis shop is no longer in the configuration") == 1

    knell.configure(watching)
    assert source_of(knell.restart())["timers"] == 0
