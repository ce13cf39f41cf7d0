"""A burst of webhooks

Many timers share one deadline, and each becomes a signed request to nginx, over 64 connections (PHP
has one). knell's time runs from the deadline. The peers' time runs only from their first request,
which forgives them the wait for Redis. The listeners keep nothing on disk and never see the value.
Bare libcurl sends one ready-made request over and over. With a process on every core it shows the
most that this library and nginx allow on this machine.
"""

from functools import partial

from bench import load, machine, timing
from bench.nginx import start_nginx
from bench.run import WORK
from bench.servers import (
    CONCURRENCY,
    routed_to,
    start_bullmq,
    start_knell,
    start_peer,
    start_redis,
    webhook,
)

RATE = "events/s"

WHY_MISSED = {
    "Burst, a request each": """
        knell and nginx use up the cores between them. Seven eighths of knell's CPU time is on
        the sending threads, and nine tenths of that in libcurl, its allocations and the kernel's
        TCP. Bare libcurl on every core, which signs and stores nothing, shows what is left.
    """,
}


def rate_at(nginx, count):
    nginx.wait_for_requests(count)
    first_ms, last_ms = nginx.first_and_last_ms()
    return {RATE: count / (last_ms - first_ms) * 1000}


def single(run, count=100_000):
    nginx = start_nginx(run)
    knell = start_knell(run, routed_to(webhook(nginx.url)))
    return timing.webhook_drain(run, nginx, knell, count)


def batched(run, count=500_000):
    nginx = start_nginx(run)
    knell = start_knell(run, routed_to(webhook(nginx.long_body_url, batch=500)))
    figures = timing.drain(run, knell, count)
    nginx.wait_for_requests(count // 500)
    return figures


def bullmq(run, count=20_000):
    nginx = start_nginx(run)
    server = start_bullmq(run, nginx.url)
    deadline_ms = run.deadline_ms(1.8)
    load.add_jobs(server, deadline_ms, count, 0)
    load.armed(deadline_ms)
    return rate_at(nginx, count)


def listener(run, script, count):
    nginx = start_nginx(run)
    server = start_redis(run)
    start_peer(run, script, server, nginx.url)
    timing.arm_burst(run, server, count)
    return rate_at(nginx, count)


def bare_libcurl(run, processes=1, count=100_000):
    nginx = start_nginx(run)
    each = count // processes
    command = [WORK / "bare_curl", nginx.url, each, CONCURRENCY // processes]
    _, cpu_s = machine.run_timed(*command, copies=processes)
    return rate_at(nginx, each * processes) | {"CPU µs each": cpu_s / count * 1e6}


def measure(run):
    trials = {
        "knell": partial(single, run),
        "knell, batch: 500": partial(batched, run),
        "BullMQ": partial(bullmq, run),
        "Node listener": partial(listener, run, "listener.js", 60_000),
        "PHP listener": partial(listener, run, "listener.php", 20_000),
        "Limit: bare libcurl": partial(bare_libcurl, run),
        "Limit: bare libcurl on every core": partial(bare_libcurl, run, machine.cores()),
    }
    table = run.alternate("Burst", trials, rounds=5)
    for peer, times in [("BullMQ", 5), ("Node listener", 2), ("Limit: bare libcurl", 0.8)]:
        run.compare("Burst, a request each", table, RATE, "knell", [peer], times)
    run.compare("Burst in batches", table, RATE, "knell, batch: 500", ["Node listener"], 15)
    run.bound("Burst in batches", table.median("knell, batch: 500", RATE), RATE, at_least=400_000)
