"""Other destinations

A burst runs from the deadline until knell has had every event confirmed. Lateness, at a thousand
events a second (200 for exec), is taken where the event is used: in the program that was run,
behind a pipe from standard output, or behind a consumer (`redis-cli` with `BLPOP`, `kcat`). Kafka
is one real broker on the same machine. The bare loops send one ready-made event, to the same topic
or the same program; knell also expires, encodes and journals each one, on the cores that the broker
needs too. The broker's own speed varies twofold from round to round, and with it the ratio.
"""

import subprocess
import time
from functools import partial

from bench import load, machine, timing
from bench.run import WORK
from bench.servers import poll, process, routed_to, start_knell, start_redis
from harness.kafka import Kafka
from harness.waiting import now_ms

RATE = "events/s"
KAFKA_EVENTS = 400_000
RUNS = 3000
RUNS_AT_ONCE = 16
STEADY_MS = 1000

WHY_MISSED = {
    "Burst to Kafka": """
        The bare producer sends a constant. knell also takes each timer out, journals it and its
        outcome, writes history and encodes the event. That is two thirds of its CPU time, on cores
        that the broker needs too.
    """,
}


class Stamps:
    """A receiver: the stamp program, and the file that it writes."""

    def __init__(self, run):
        self.path = run.folder() / "stamps"
        self.path.touch()
        self.command = [str(WORK / "stamp"), str(self.path)]

    def stamp_count(self):
        return self.path.read_bytes().count(b"\n")

    def stamps(self, since):
        for line in self.path.read_bytes().split(b"\n")[since:-1]:
            deadline_ms, arrival_us = line.split()
            yield int(deadline_ms), int(arrival_us) / 1000


def stamp_output_of(run, *command):
    stamps = Stamps(run)
    consumer = run.own(process(*command, stdout=subprocess.PIPE))
    run.own(process(*stamps.command, stdin=consumer.stdout))
    return stamps


def lateness(run, knell, stamps, every_ms=1):
    def has_connected():
        load.set_timers(knell, [now_ms()])
        return stamps.stamp_count()

    poll(has_connected, "a first event", every_s=0.05)
    return timing.lateness(run, stamps, knell, STEADY_MS, every_ms)


def to_kafka(run, broker):
    knell = start_knell(run, routed_to({"kafka": {"brokers": broker.address, "topic": "bench"}}))
    with run.scope():
        options = ["-C", "-u", "-q", "-t", "bench", "-o", "end"]
        figures = lateness(run, knell, stamp_output_of(run, "kcat", "-b", broker.address, *options))
    return timing.drain(run, knell, KAFKA_EVENTS) | figures


def bare_kafka(broker):
    elapsed_s, cpu_s = machine.run_timed(WORK / "bare_kafka", broker.address, "bench", KAFKA_EVENTS)
    return {RATE: KAFKA_EVENTS / float(elapsed_s), "CPU µs each": cpu_s / KAFKA_EVENTS * 1e6}


def to_program(run):
    stamps = Stamps(run)
    destination = {"exec": {"command": stamps.command}, "concurrency": RUNS_AT_ONCE}
    knell = start_knell(run, routed_to(destination))
    figures = timing.drain(run, knell, RUNS)
    assert stamps.stamp_count() == RUNS
    return figures | lateness(run, knell, stamps, every_ms=5)


def bare_spawn(run):
    command = [WORK / "bare_spawn", str(RUNS), str(RUNS_AT_ONCE), *Stamps(run).command]
    started = time.perf_counter()
    subprocess.run(command, check=True)
    return {RATE: RUNS / (time.perf_counter() - started)}


def to_redis(run, count=200_000):
    server = start_redis(run)
    knell = start_knell(run, routed_to({"redis": {"url": server.url, "list": "due"}}))
    with run.scope():
        worker = ["redis-cli", "-p", server.port, "-r", -1, "BLPOP", "due", 0]
        figures = lateness(run, knell, stamp_output_of(run, *worker))
    figures = timing.drain(run, knell, count) | figures
    assert server.call("LLEN", "due") == count
    return figures


def to_log(run, count=200_000):
    stamps = Stamps(run)
    knell = start_knell(
        run, wrapper=["bash", "-c", 'exec "${@:2}" > >("$0" "$1")', *stamps.command]
    )
    figures = timing.drain(run, knell, count)
    poll(lambda: stamps.stamp_count() == count, "every line")
    return figures | lateness(run, knell, stamps)


def measure(run):
    title = "Destination"
    if run.wants("kafka"):
        with run.scope():
            broker = run.own(Kafka(run.folder(), quick=False))
            broker.create_topic("bench")
            bare_kafka(broker)  # Warms its JVM up.
            trials = {
                "kafka": partial(to_kafka, run, broker),
                "Limit: bare librdkafka": partial(bare_kafka, broker),
            }
            run.alternate(title, trials, rounds=5)
    trials = {
        "exec": partial(to_program, run),
        "Limit: bare posix_spawn": partial(bare_spawn, run),
        "redis": partial(to_redis, run),
        "log": partial(to_log, run),
    }
    table = run.alternate(title, trials)
    run.compare("Burst to Kafka", table, RATE, "kafka", ["Limit: bare librdkafka"], 0.8)
    run.compare("Burst to a program", table, RATE, "exec", ["Limit: bare posix_spawn"], 0.8)
