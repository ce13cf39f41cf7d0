"""Durable writes

redis-benchmark sends `SET key value EX 3600` with new keys from 50 connections, to a server that
starts empty. Redis and Valkey run with `appendfsync always`, so that all three answer a write only
once it is on disk. `PING` shows what the load generator can ask for.
"""

from functools import partial

from bench import load, machine
from bench.servers import server_binaries, start_keyspace, start_redis

WHY_MISSED = {
    "Durable `SET`, no pipeline": """
        Nine tenths of knell's CPU time is the kernel's: a read, a write and a share of a sync for
        each request, which any server pays. That fills one core, and the generator most of the
        other; `PING` shows how little more it can ask for.
    """,
}


def writes(run, name, **options):
    server = start_keyspace(run, name)
    cpu_before_s = machine.cpu_s(server)
    rate = load.requests_per_s(server, *load.set_words(), **options)
    cpu_s = machine.cpu_s(server) - cpu_before_s
    assert server.client().dbsize() > options["requests"] * 0.99
    return {"requests/s": rate, "CPU µs each": cpu_s / options["requests"] * 1e6}


def pings(run, **options):
    return {"requests/s": load.requests_per_s(start_redis(run), "PING", **options)}


def measure(run):
    peers = list(server_binaries())
    for title, options, times in [
        ("Pipelines of 32", {"pipeline": 32, "requests": 800_000}, 2),
        ("No pipeline", {"pipeline": 1, "requests": 200_000}, 1.2),
    ]:
        trials = {name: partial(writes, run, name, **options) for name in ["knell", *peers]}
        trials["Limit: PING"] = partial(pings, run, **options)
        table = run.alternate(title, trials, rounds=5)
        run.compare(f"Durable `SET`, {title.lower()}", table, "requests/s", "knell", peers, times)
