"""A high concurrency, which several threads share."""

import os
import threading
from pathlib import Path

from harness.knell import webhook_config
from harness.timers import fire, fire_many
from harness.waiting import PATIENCE_S, now_ms, wait_for

CONCURRENCY = 33


def sending_threads(knell):
    names = Path(f"/proc/{knell.process.pid}/task").glob("*/comm")
    return sum(name.read_text() == "http\n" for name in names)


def test_threads_start_on_demand_and_together_keep_to_the_concurrency(start_knell, receiver):
    knell = start_knell(webhook_config(receiver.url, concurrency=CONCURRENCY))
    fire(knell, "alone--T")
    receiver.wait_for_key("alone--T")
    assert sending_threads(knell) == 1

    released = threading.Event()
    receiver.answer = lambda request: 200 if released.wait(PATIENCE_S) else 500
    keys = fire_many(knell.client(), "k", 500, at_ms=now_ms())
    wait_for(lambda: receiver.most_in_flight == CONCURRENCY, "every slot to be used")
    released.set()
    knell.wait_until_drained()
    assert sorted(receiver.keys()[1:]) == sorted(keys)
    assert receiver.most_in_flight == CONCURRENCY
    assert len({request.connection for request in receiver.requests}) == CONCURRENCY
    assert sending_threads(knell) == min(2, len(os.sched_getaffinity(0)))
