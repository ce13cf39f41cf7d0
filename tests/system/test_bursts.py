"""More keys due at once than one slice fires."""

import threading

import pytest

from harness.faults import SteppedClock
from harness.knell import webhook_config
from harness.timers import fire_many
from harness.waiting import PATIENCE_S, wait_for

HOUR_MS = 3_600_000
JAVA_STRING = b"\xac\xed\x00\x05\x74"


@pytest.fixture
def clock(tmp_path):
    return SteppedClock(tmp_path / "clock")


def start_with_routes(make_knell, clock, receiver, routes):
    """Routes lead to `hook` or to `printed`."""
    config = webhook_config(receiver.url, batch=500) | {"routes": routes}
    config["destinations"]["printed"] = {"log": {}}
    return make_knell(config, env=clock.env).start()


def test_a_timer_passes_another_destinations_burst(make_knell, clock, receiver, connect):
    routes = [{"tag": "BURST", "to": "printed"}, {"tag": "T", "to": "hook"}]
    knell = start_with_routes(make_knell, clock, receiver, routes)
    due_ms = clock.now_ms() + HOUR_MS
    burst = fire_many(knell.client(), "k", 20_000, at_ms=due_ms, tag="BURST")
    knell.client().set("behind--T", "v", pxat=due_ms + 1)
    subscriber = connect(knell)
    subscriber.call("SUBSCRIBE", "__keyevent@0__:expired")

    clock.step(2 * HOUR_MS)
    messages = [subscriber.read()[1] for _ in range(len(burst) + 1)]
    fired = [key.decode() for _, _, (_, key) in messages]
    assert fired.index("behind--T") < len(burst) / 2
    assert [key for key in fired if key != "behind--T"] == burst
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
