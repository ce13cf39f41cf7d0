"""Configuring knell to watch a Redis, and waiting for it to have caught up."""

import json

from harness.knell import SANITIZED, webhook_config
from harness.waiting import wait_for

HOUR_MS = 3_600_000
# Time enough for knell to learn of a deadline, and for a test to do something before it.
SOON_MS = 4000 if SANITIZED else 2000
# Redis 7.0 takes a TTL that runs out during the command for a delete.
AT_ONCE_MS = 100


def shop_sections(redis_url, routes, source):
    """Watches one Redis, named shop. A route goes to `hook` unless it says otherwise."""
    return {
        "redis": {"shop": {"url": redis_url, **source}},
        "routes": [{"to": "hook"} | route for route in routes],
    }


def watch_config(redis_url, receiver, routes=({"tag": "T"},), **source):
    shop = shop_sections(redis_url, routes, {"group": False} | source)
    return webhook_config(receiver.url) | shop


def source_of(knell):
    sources = json.loads(knell.get("/api/v1/status")[1])["sources"]
    return next(source for source in sources if source["name"] == "shop")


def wait_for_source(knell, **figures):
    """Waits until the source is healthy, is not scanning, and shows these figures."""
    wanted = {"healthy": True, "scanning": False} | figures
    last = {}

    def is_so():
        last.update(source_of(knell))
        return wanted.items() <= last.items()

    try:
        wait_for(is_so)
    except AssertionError:
        raise AssertionError(f"waited for {wanted}, and the source is {last}") from None
    return knell


def wait_for_problem(knell, words, of=source_of):
    """The problem of the source, or of a part of it, once it holds these words."""
    wait_for(lambda: words in (of(knell)["problem"] or ""), f"a problem with {words!r}")
    return of(knell)["problem"]


def fire_marker(client, receiver, key="marker--T"):
    """Returns once a key set now has fired, so that anything due earlier would have left too."""
    count = receiver.keys().count(key)
    client.set(key, "x", px=20)
    wait_for(lambda: receiver.keys().count(key) > count, f"an event for {key}")


def by_key(events):
    """Events by their key. Fails if a key has events with different ids."""
    found = {}
    for event in events:
        if "key" in event["data"]:
            assert found.setdefault(event["data"]["key"], event)["id"] == event["id"]
    return found


def is_before_7(server):
    return server.info("server")["redis_version"].startswith("6.")


def least_acl(knell, server):
    """The rules that `knell check` prints, changed for Redis 6.2 as the docs say."""
    (printed,) = json.loads(knell.output("check", "--json"))["redis"]
    acl = printed["acl"]
    if is_before_7(server):
        acl = acl.replace("%R~", "~").replace(" +pexpiretime", "")
    return acl.split()


def evict_all_with_a_ttl(server):
    server.call("CONFIG", "SET", "maxmemory-policy", "volatile-ttl")
    server.call("CONFIG", "SET", "maxmemory", 1)
    wait_for(lambda: server.call("DBSIZE") == 0, "eviction")
    server.call("CONFIG", "SET", "maxmemory", 0)
