"""Events on standard output, also when that is shared, slow or blocked."""

import fcntl
import json
import os
import select

import pytest

from harness.delivering import HOSTILE_TEXTS, config_for, numbered_keys
from harness.timers import fire
from harness.waiting import PATIENCE_S, wait_for


@pytest.fixture
def start_piped(make_knell, cleanup):
    """Starts knell with a small pipe as its standard output, and returns the end to read."""

    def start(config):
        knell = make_knell(config)
        os.mkfifo(knell.folder / "stdout")
        pipe = os.open(knell.folder / "stdout", os.O_RDONLY | os.O_NONBLOCK)
        cleanup.callback(os.close, pipe)
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        return knell.start(), pipe

    return start


def read_lines(pipe, count):
    text = b""
    while text.count(b"\n") < count:
        assert select.select([pipe], [], [], PATIENCE_S)[0]
        text += os.read(pipe, 65536)
    return text.splitlines()


def test_each_event_is_one_line_whatever_it_holds(start_knell):
    knell = start_knell(config_for(log={}))
    for text in HOSTILE_TEXTS:
        fire(knell, f"{text}--T", value=text)
    wait_for(lambda: len(knell.printed_events()) >= len(HOSTILE_TEXTS))
    printed = [(each["data"]["name"], each["data"]["value"]) for each in knell.printed_events()]
    assert printed == [(text, text) for text in HOSTILE_TEXTS]
    assert b"\x1b" not in (knell.folder / "stdout").read_bytes()


def test_two_destinations_never_mix_their_lines(start_piped):
    destinations = {name: {"log": {}, "batch": 1} for name in "ab"}
    routes = [{"tag": "T", "to": ["a", "b"]}]
    knell, pipe = start_piped({"routes": routes, "destinations": destinations})
    fire(knell, *numbered_keys(30), value="x" * 20_000)
    keys = [json.loads(line)["subject"] for line in read_lines(pipe, 60)]
    assert sorted(keys) == sorted(numbered_keys(30) * 2)


def test_a_blocked_output_holds_up_nothing_else_and_loses_nothing(start_piped, receiver):
    config = config_for(log={}) | {"shutdown_timeout": "50ms"}
    config["routes"][0]["to"] = ["out", "hook"]
    config["destinations"]["hook"] = {"http": {"url": receiver.url}, "batch": 100}
    knell, pipe = start_piped(config)
    keys = numbered_keys(200)
    fire(knell, *keys)
    receiver.wait_for_events(len(keys))
    knell.output("reload")
    knell.stop()

    before = os.read(pipe, 65536)
    assert before.endswith(b"\n")
    missing = set(keys) - {json.loads(line)["subject"] for line in before.splitlines()}
    assert missing
    knell.start()
    while missing:
        missing -= {json.loads(line)["subject"] for line in read_lines(pipe, 1)}
