"""One suite for every kind of destination: outage, restart, poison, order, batch, rate, fan-out."""

import json
import os

import pytest

from harness.delivering import config_for, numbered_keys, wait_for_dead
from harness.faults import faulty
from harness.kafka_mock import MockKafka
from harness.proxy import Proxy
from harness.receiver import Receiver
from harness.redis_server import RedisServer
from harness.timers import fire
from harness.waiting import now_ms, wait_for


class Target:
    """The far end of a destination: `settings` for knell, and `events()` that it has taken."""

    poison = "POISON"  # A value that it never takes.
    says_never = True  # Its refusal of the poison is final.

    def attach(self, knell):
        return knell

    def keys(self):
        return [event["subject"] for event in self.events()]

    def wait_for_keys(self, keys):
        wait_for(lambda: set(self.keys()) >= set(keys), f"{len(keys)} keys")
        return self.keys()


class Http(Target):
    def __init__(self, folder, cleanup):
        receiver = Receiver(lambda request: 410 if b"POISON" in request.body else 200).start()
        cleanup.callback(receiver.stop)
        self.settings = {"http": {"url": receiver.url}}
        self.events, self.stop, self.start = receiver.events, receiver.stop, receiver.start


class Exec(Target):
    SCRIPT = """
        test -e down && exit 1
        lines=$(cat)
        case $lines in *POISON*) exit 65 ;; esac
        printf '%s\\n' "$lines" >> taken
    """

    def __init__(self, folder, cleanup):
        self.settings = {"exec": {"command": ["sh", "-c", self.SCRIPT], "dir": str(folder)}}
        self.stop, self.start = (folder / "down").touch, (folder / "down").unlink
        self._taken = folder / "taken"
        self._taken.touch()

    def events(self):
        return [json.loads(line) for line in self._taken.read_text().split("\n")[:-1]]


class Kafka(Target):
    poison = "x" * 20_000

    def __init__(self, folder, cleanup):
        broker = cleanup.enter_context(MockKafka())
        self.events = cleanup.enter_context(broker.reader(broker.create_topic("due"))).events
        self.stop, self.start = broker.stop, broker.start
        kafka = {"brokers": broker.address, "topic": "due", "timeout": "1s"}
        self.settings = {"kafka": kafka | {"properties": {"message.max.bytes": 10_000}}}


class RedisList(Target):
    poison = "x" * (2 << 20)
    says_never = False
    shape = "list"

    def __init__(self, folder, cleanup):
        server = cleanup.enter_context(RedisServer(folder, "--proto-max-bulk-len", "1mb"))
        proxy = cleanup.enter_context(Proxy(server.port))
        self.settings = {"redis": {"url": proxy.url, self.shape: "due"}}
        self.stop, self.start = proxy.stop, proxy.start
        self._client = cleanup.enter_context(server.client(decode_responses=True))

    def events(self):
        return [json.loads(each) for each in self._client.lrange("due", 0, -1)]


class RedisStream(RedisList):
    shape = "stream"

    def events(self):
        return [json.loads(fields["event"]) for _, fields in self._client.xrange("due")]


class Log(Target):
    """Standard output is a named pipe, which fails each write while it has no reader."""

    def __init__(self, folder, cleanup):
        self.settings = {"log": {}}
        self._path = folder / "pipe"
        self._text = b""
        os.mkfifo(self._path)
        self.start()
        cleanup.callback(self.stop)

    def attach(self, knell):
        (knell.folder / "stdout").symlink_to(self._path)
        return knell

    def start(self):
        descriptor = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
        self._pipe = os.fdopen(descriptor, "rb", buffering=0)

    def stop(self):
        self._pipe.close()

    def events(self):
        self._text += self._pipe.read() or b""
        return [json.loads(line) for line in self._text.split(b"\n")[:-1]]


KINDS = [Http, Exec, Kafka, RedisList, RedisStream, Log]


@pytest.fixture(params=KINDS)
def target(request, tmp_path, cleanup):
    return request.param(tmp_path, cleanup)


@pytest.fixture
def start(target, make_knell):
    def start(**options):
        return target.attach(make_knell(config_for(**target.settings, **options))).start()

    return start


def wait_for_failure(knell):
    def has_failed():
        return any(each["last_error"] for each in knell.status()["destinations"])

    wait_for(has_failed, "an attempt to fail")


def test_an_outage_delays_its_own_events_and_no_other_destinations(target, make_knell, receiver):
    config = config_for(**target.settings)
    config["routes"][0]["to"] = ["out", "hook"]
    config["destinations"]["hook"] = {"http": {"url": receiver.url}}
    knell = target.attach(make_knell(config)).start()
    first, *rest = keys = numbered_keys(12)
    fire(knell, first)
    target.wait_for_keys([first])
    knell.wait_until_drained()

    target.stop()
    fire(knell, *rest)
    receiver.wait_for_events(len(keys))
    wait_for_failure(knell)
    wait_for(lambda: knell.status()["pending"] == len(rest), "only the outage's events to wait")
    target.start()
    target.wait_for_keys(keys)
    knell.wait_until_drained()
    assert sorted(receiver.keys()) == sorted(keys)
    assert {each["id"]: each for each in target.events()} == {
        each["id"]: each for each in receiver.events()
    }


def test_what_waited_at_a_crash_arrives_once_and_in_strict_order(target, start):
    knell = start(order="strict", batch=4)
    target.stop()
    keys = numbered_keys(20)
    fire(knell, *keys)
    wait_for_failure(knell)
    # A program that was running would outlive the crash, and take its events once more.
    knell.output("pause", "out")
    wait_for(lambda: knell.status()["destinations"][0]["in_flight"] == 0)
    knell.kill()
    target.start()
    knell.start().output("resume", "out")
    target.wait_for_keys(keys)
    knell.wait_until_drained()
    assert target.keys() == keys


@pytest.mark.parametrize("target", [kind for kind in KINDS if kind is not Log], indirect=True)
def test_a_poisoned_event_does_not_take_its_batch_with_it(target, start):
    knell = start(batch=8)
    keys = numbered_keys(7)
    knell.output("pause", "out")
    fire(knell, *keys[:3])
    fire(knell, "poison--T", value=target.poison)
    fire(knell, *keys[3:])
    knell.output("resume", "out")
    assert set(target.wait_for_keys(keys)) == set(keys)
    if target.says_never:
        assert [each["event"]["subject"] for each in wait_for_dead(knell)] == ["poison--T"]
    left = 0 if target.says_never else 1
    wait_for(lambda: knell.status()["pending"] == left, "the others to be settled")


def test_each_keys_events_keep_their_order_at_no_more_than_the_rate(target, start):
    knell = start(order="key", rate="50/s", batch=1)
    keys, rounds = numbered_keys(3), [str(number) for number in range(7)]
    started_ms = now_ms()
    for value in rounds:
        fire(knell, *keys, value=value)
    wait_for(lambda: len(target.events()) >= 21, "every event")
    assert now_ms() - started_ms >= 20 * 20 - 20
    for key in keys:
        own = [each["data"]["value"] for each in target.events() if each["subject"] == key]
        assert own == rounds


@pytest.mark.parametrize(
    "settings",
    [
        {"http": {"url": "http://stalled.test/", "timeout": "100ms"}},
        {"kafka": {"brokers": "stalled.test:9092", "topic": "due", "timeout": "100ms"}},
    ],
    ids=["http", "kafka"],
)
def test_a_name_lookup_that_hangs_holds_up_no_timeout_reload_or_stop(
    start_knell, tmp_path, settings
):
    env = faulty(stalled_name="stalled.test", stalled_mark=tmp_path / "stalled")
    knell = start_knell(config_for(**settings, retry={"give_up": "0s"}), env=env)
    fire(knell, "a--T")
    wait_for((tmp_path / "stalled").exists, "the lookup to start")
    assert "timed out" in wait_for_dead(knell)[0]["last_error"]
    knell.output("reload")
    assert knell.client().ping()
    knell.stop()
