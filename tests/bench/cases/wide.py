"""Other loads

Inputs unlike those above. Writes are `SETEX` from 50 connections in pipelines
of 32, beside the newest peer with `appendfsync always`. Bursts are signed webhooks. A receiver that
takes 50 ms allows 64 connections 1,280 requests a second. Lateness is taken as above, with a
million timers waiting in the embedded keyspace, for as long as the other work runs.

A large value is written to disk again when it fires. Behind a burst in a watched Redis, a timer
waits while that server expires keys by itself, for up to 25 ms at a time, and then until knell has
read their notifications.
"""

import itertools
import subprocess
import time
from functools import partial

from bench import load, timing
from bench.nginx import start_nginx
from bench.servers import (
    poll,
    process,
    routed_to,
    server_binaries,
    start_keyspace,
    start_knell,
    start_redis,
    status,
    wait_until_heard,
    watching,
    webhook,
)
from harness.receiver import Receiver
from harness.waiting import now_ms

KIB, MIB = 1024, 1024 * 1024
EVENTS = 50_000

WRITES = {
    "1 KiB values": {"value_bytes": KIB, "requests": 160_000},
    "1 MiB values, no pipeline": {"value_bytes": MIB, "requests": 300, "pipeline": 1},
    "1 client, no pipeline": {"clients": 1, "requests": 10_000, "pipeline": 1},
    "5,000 clients, no pipeline": {"clients": 5000, "requests": 50_000, "pipeline": 1},
    "100 keys, re-armed without pause": {"keys": 100, "requests": 640_000},
}


def write_rate(run, name, value_bytes=16, pipeline=32, **options):
    words = ["-x", "SETEX", load.RANDOM_KEY, 3600]
    server = start_keyspace(run, name)
    return load.requests_per_s(
        server, *words, stdin="v" * value_bytes, pipeline=pipeline, **options
    )


def writes(run, **options):
    names = ["knell", list(server_binaries())[-1]]
    return {
        f"{name}, requests/s": run.trial(partial(write_rate, run, name, **options))
        for name in names
    }


def burst(run, count=EVENTS, value_bytes=16, routes=(), fan_out=1, tls=False, **settings):
    nginx = start_nginx(run)
    destination = webhook(nginx.long_body_url if value_bytes > KIB else nginx.url)
    if tls:
        destination = webhook(nginx.tls_url, {"tls": {"ca": nginx.authority.ca}})
    destinations = {f"out{number}": destination | settings for number in range(fan_out)}
    routes = [route | {"to": list(destinations)} for route in [*routes, {"tag": "T"}]]
    knell = start_knell(run, {"routes": routes, "destinations": destinations})
    options = {"value": b"v" * value_bytes, "sets_per_s": min(500_000, 100 * MIB / value_bytes)}
    return timing.webhook_drain(run, nginx, knell, count, count * fan_out, **options)


def mostly_cancelled(run, count=20_000):
    nginx = start_nginx(run)
    knell = start_knell(run, routed_to(webhook(nginx.url)))
    deadline_ms = run.deadline_ms(1.5)
    load.set_timers(knell, itertools.repeat(deadline_ms, count * 20), first=0)
    load.send(knell, (b"DEL %s\r\n" % load.key(n) for n in range(count * 20) if n % 20))
    load.armed(deadline_ms)
    nginx.wait_for_requests(count)
    timing.wait_until_drained(knell)
    assert nginx.request_count() == count
    return {"events/s": count / (nginx.first_and_last_ms()[1] - deadline_ms) * 1000}


def slow_receiver(run, count=1920):
    receiver = Receiver(lambda request: time.sleep(0.05) or 204).start()
    run.callback(receiver.stop)
    return timing.drain(run, start_knell(run, routed_to(webhook(receiver.url))), count)


def backlog(run, count=150_000):
    nginx = start_nginx(run)
    knell = start_knell(run, routed_to(webhook(nginx.url)))
    knell.output("pause", "out")
    load.set_timers(knell, itertools.repeat(now_ms(), count))
    poll(lambda: status(knell)["pending"] == count, "the backlog")
    knell.restart()
    started_ms = now_ms()
    knell.output("resume", "out")
    nginx.wait_for_requests(count)
    return {"events/s": count / (nginx.first_and_last_ms()[1] - started_ms) * 1000}


def compaction(knell):
    """Rewrites one key with large values until the journal has been compacted."""
    before = status(knell)["store"]["compactions"]
    while status(knell)["store"]["compactions"] == before:
        load.send(knell, [load.encode("SET", "filler", b"v" * 10 * KIB)] * 50)
        time.sleep(0.005)


def scan(knell):
    with process("redis-cli", "-p", knell.port, "--scan", stdout=subprocess.DEVNULL):
        time.sleep(1.5)


def other_burst(run, server, nginx, count=EVENTS * 2, **options):
    before = nginx.request_count()
    timing.arm_burst(run, server, count, tag=b"U", **options)
    nginx.wait_for_requests(before + count)


def start_with_two_destinations(run, **sections):
    nginx, other = start_nginx(run), start_nginx(run)
    config = routed_to(webhook(nginx.timed_url)) | sections
    config["routes"].append({"tag": "U", "to": "other"})
    config["destinations"]["other"] = webhook(other.url)
    return start_knell(run, config), nginx, other


def lateness_while_watching(run):
    server = start_redis(run)
    knell, nginx, other = start_with_two_destinations(run, **watching(server))
    wait_until_heard(server, knell)
    work = partial(other_burst, run, server, other, sets_per_s=100_000)
    _, [late_ms] = timing.during(run, nginx, server, [work], longest_ms=20_000)
    name = "the same burst, in a watched Redis"
    run.record("Lateness during", name, timing.summarize(late_ms))


def lateness_during_other_work(run):
    knell, nginx, other = start_with_two_destinations(run)
    load.set_waiting(knell, load.MILLION)
    rewrites = {"requests": 1_600_000, "pipeline": 32, "keys": load.MILLION}
    work = {
        "nothing else": partial(time.sleep, 1),
        "a backup": lambda: knell.output("backup", run.folder() / "copy"),
        "a compaction": partial(compaction, knell),
        "a `SCAN` of the keys": partial(scan, knell),
        "writes, flat out": partial(load.requests_per_s, knell, *load.set_words(), **rewrites),
        "a burst of 100,000 for another destination": partial(other_burst, run, knell, other),
    }
    _, late_ms = timing.during(run, nginx, knell, work.values())
    for name, late in zip(work, late_ms, strict=True):
        run.record("Lateness during", name, timing.summarize(late))


def measure(run):
    trials = {name: partial(writes, run, **options) for name, options in WRITES.items()}
    run.alternate("Writes", trials)
    routes = [{"tag": f"T{n}"} if n % 2 else {"match": f"order:{n}:*"} for n in range(499)]
    trials = {
        "as above": partial(burst, run),
        "the default `concurrency`, 16": partial(burst, run, concurrency=16),
        "1 KiB values": partial(burst, run, value_bytes=KIB),
        "1 MiB values": partial(burst, run, 200, value_bytes=MIB),
        "500 routes, the last one taken": partial(burst, run, routes=routes),
        "HTTPS": partial(burst, run, tls=True),
        "fan-out to five, so five requests an event": partial(burst, run, 20_000, fan_out=5),
        "95% of 400,000 cancelled": partial(mostly_cancelled, run),
        "a receiver that takes 50 ms": partial(slow_receiver, run),
        "a backlog on disk, after a restart": partial(backlog, run),
    }
    run.alternate("Bursts", trials, rounds=1)
    if run.wants("during"):
        run.trial(partial(lateness_during_other_work, run))
        run.trial(partial(lateness_while_watching, run))
