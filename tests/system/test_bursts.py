"""More keys due at once than one slice fires."""

import threading

import pytest

from harness.faults import SteppedClock
from harness.knell import SANITIZED, webhook_config
from harness.redis_server import RedisServer
from harness.timers import fire_many
from harness.waiting import PATIENCE_S, now_ms, wait_for
from harness.watching import wait_for_source, watch_config

HOUR_MS = 3_600_000
JAVA_STRING = b"\xac\xed\x00\x05\x74"
APART = [{"tag": "BURST", "to": "printed"}, {"tag": "T", "to": "hook"}]


@pytest.fixture
def clock(tmp_path):
    return SteppedClock(tmp_path / "clock")


def start_with_routes(make_knell, clock, receiver, routes):
    """Routes lead to `hook` or to `printed`."""
    config = webhook_config(receiver.url, batch=500) | {"routes": routes}
    config["destinations"]["printed"] = {"log": {}}
    return make_knell(config, env=clock.env).start()


def check_that_a_timer_passes_a_burst(server, connect, due_ms, reach_deadline=lambda: None):
    burst = fire_many(server.client(), "k", 10_000, at_ms=due_ms, tag="BURST")
    server.client().set("behind--T", "v", pxat=due_ms + 1)
    subscriber = connect(server)
    subscriber.call("SUBSCRIBE", "__keyevent@0__:expired")
    reach_deadline()
    fired = []
    while len(fired) <= len(burst):
        _, (_, _, (_, key)) = subscriber.read()
        fired += [] if key.startswith(b"knell:") else [key.decode()]
    assert fired.index("behind--T") < len(burst) * 0.8
    assert sorted(fired) == sorted([*burst, "behind--T"])


def test_a_timer_passes_another_destinations_burst(make_knell, clock, receiver, connect):
    knell = start_with_routes(make_knell, clock, receiver, APART)
    due_ms = clock.now_ms() + HOUR_MS
    check_that_a_timer_passes_a_burst(knell, connect, due_ms, lambda: clock.step(2 * HOUR_MS))
    receiver.wait_for_key("behind--T")


def test_a_watched_timer_passes_another_destinations_burst(
    start_knell, receiver, connect, cleanup, tmp_path
):
    server = cleanup.enter_context(RedisServer(tmp_path, "--enable-debug-command", "yes"))
    server.call("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    config = watch_config(server.url, receiver) | {"routes": APART}
    config["destinations"]["printed"] = {"log": {}}
    wait_for_source(start_knell(config))
    due_ms = now_ms() + (10_000 if SANITIZED else 3000)
    check_that_a_timer_passes_a_burst(server, connect, due_ms)
    receiver.wait_for_key("behind--T")


@pytest.mark.parametrize(
    "routes",
    [
        [{"tag": ["A", "B"], "to": "printed"}],
        [{"tag": "A", "to": "printed"}, {"tag": "B", "to": ["hook", "printed"]}],
        [{"tag": "A", "to": "printed"}, {"match": "*B", "to": "printed"}],
    ],
)
def test_a_timer_keeps_its_place_in_its_own_destinations_burst(make_knell, clock, receiver, routes):
    knell = start_with_routes(make_knell, clock, receiver, [{"tag": "C", "to": "hook"}, *routes])
    client = knell.client()
    due_ms = clock.now_ms() + HOUR_MS
    keys = fire_many(client, "k", 10_000, at_ms=due_ms, tag="A")
    fire_many(client, "other", 2000, at_ms=due_ms, tag="C")
    behind = {
        "plain--B": b"plain--B",
        "java--B": JAVA_STRING + b"\x00\x07java--B",
        "json--B": b'"json--B"',
        "escaped--B": b'"escaped-\\u002dB"',
    }
    for later_ms, sent in enumerate(behind.values(), 1):
        client.set(sent, "v", pxat=due_ms + later_ms)

    clock.step(2 * HOUR_MS)
    wait_for(lambda: knell.status()["timers"] == 0)
    knell.wait_until_drained()
    assert [event["data"]["key"] for event in knell.printed_events()] == [*keys, *behind]


def test_a_reload_that_joins_two_bursts_puts_them_in_order(make_knell, clock):
    printed = {"destinations": {"printed": {"log": {}, "order": "strict"}}}
    apart = [{"tag": "A", "to": "printed"}, {"tag": "B", "to": "none"}]
    knell = make_knell(printed | {"routes": apart}, env=clock.env).start()
    due_ms = clock.now_ms() + HOUR_MS
    count = 5000 if SANITIZED else 40_000
    fire_many(knell.client(), "k", count, at_ms=due_ms, tag="A")
    fire_many(knell.client(), "k", count, at_ms=due_ms + 1, tag="B")
    knell.configure(printed | {"routes": [{"tag": ["A", "B"], "to": "printed"}]})

    clock.step(2 * HOUR_MS)
    knell.output("reload")
    wait_for(lambda: knell.status()["timers"] == 0)
    knell.wait_until_drained()
    assert {event["data"]["tag"] for event in knell.printed_events()[:count]} == {"A"}


def test_a_burst_that_its_destination_does_not_take_still_fires(make_knell, clock, receiver):
    released = threading.Event()
    receiver.answer = lambda request: 200 if released.wait(PATIENCE_S) else 500
    config = webhook_config(receiver.url, batch=500, concurrency=1)
    knell = make_knell(config, env=clock.env).start()
    keys = fire_many(knell.client(), "k", 3000, "v" * 8000, at_ms=clock.now_ms() + HOUR_MS)

    clock.step(2 * HOUR_MS)
    wait_for(lambda: knell.status()["timers"] == 0)
    assert knell.status()["pending"] == len(keys)
    released.set()
    knell.wait_until_drained()
    assert receiver.keys() == keys
