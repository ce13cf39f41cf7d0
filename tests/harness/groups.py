"""Several instances that watch one Redis as a group."""

import collections
import shutil
import signal

from harness.knell import webhook_config
from harness.redis_server import slot_of
from harness.waiting import now_ms, wait_for
from harness.watching import shop_sections, source_of

SHARDS = 64
TAKEOVER_LIMIT_S = 10


def member_config(redis_url, hook_url, routes=({"tag": "T"},), hook=None, **source):
    shop = shop_sections(redis_url, routes, {"group": "g"} | source)
    return webhook_config(hook_url, **(hook or {})) | shop


def group_of(knell):
    return source_of(knell)["group"]


def wait_until_shared(members, mirrored=True):
    """Waits until these, and no others, have even shares and have finished scanning."""
    last = []

    def is_shared():
        last[:] = map(source_of, members)
        groups = [source["group"] for source in last]
        shares = [group["shards_here"] for group in groups]
        return (
            sum(shares) == SHARDS
            and max(shares) - min(shares) <= 1
            and all(len(group["members"]) == len(members) for group in groups)
            and all(group["shards_unmirrored"] == 0 or not mirrored for group in groups)
            and not any(source["scanning"] for source in last)
        )

    try:
        wait_for(is_shared)
    except AssertionError:
        raise AssertionError(f"the shards were never shared out: {last}") from None
    return members


def destroy(knell):
    """Kills a member together with its disk."""
    knell.kill()
    shutil.rmtree(knell.data_dir)


def freeze(knell):
    knell.process.send_signal(signal.SIGSTOP)


def thaw(knell):
    knell.process.send_signal(signal.SIGCONT)


def shard_of(key):
    return slot_of(key) * SHARDS // 16384


def set_keys(client, name, count, in_ms, tag="T"):
    """Sets keys with one deadline, each with its own name as its value."""
    keys = [f"{name}:{number}--{tag}" for number in range(count)]
    at_ms = now_ms() + in_ms
    pipeline = client.pipeline(transaction=False)
    for key in keys:
        pipeline.set(key, key, pxat=at_ms)
    pipeline.execute()
    return keys


def mirror_keys(client, group="g"):
    """The shards' hashes, by shard."""
    return {
        int(key.split(b":")[3]): key for key in client.scan_iter(f"knell:group:{group}:*", 9999)
    }


def count_mirrored(client, kind):
    """How many tracked keys (`k`) or letters (`e`) the mirror has."""
    pipeline = client.pipeline(transaction=False)
    for key in mirror_keys(client).values():
        pipeline.hkeys(key)
    prefix = f"{kind}:".encode()
    return sum(field.startswith(prefix) for fields in pipeline.execute() for field in fields)


def wait_until_mirrored(client, keys=None, letters=None):
    for kind, count in (("k", keys), ("e", letters)):
        if count is not None:
            wait_for(lambda k=kind, n=count: count_mirrored(client, k) == n, f"{count} of {kind}:")


def wait_until_settled(client, keys):
    """Waits until the mirror has these new keys from set_keys with their values, and says that
    the two notifications of each have been dealt with."""

    def is_settled():
        pipeline = client.pipeline(transaction=False)
        for key in mirror_keys(client).values():
            pipeline.hgetall(key)
        fields = [pair for shard in pipeline.execute() for pair in shard.items()]
        values = dict(fields)
        stamps = sum(len(value) // 8 for field, value in fields if field.startswith(b"r:"))
        return not 0 < stamps < 2 * len(keys) and all(
            key.encode() in values.get(f"k:0:{key}".encode(), b"") for key in keys
        )

    wait_for(is_settled, "the mirror to have the keys")


def wait_for_keys(receiver, keys):
    """The events of these keys, by key, once all have come. All of a key's have one id."""
    missing = set(keys)

    def have_come():
        missing.difference_update(receiver.keys())
        return not missing

    try:
        wait_for(have_come)
    except AssertionError:
        raise AssertionError(f"{len(missing)} never came, such as {min(missing)}") from None
    events = {}
    for event in receiver.events():
        assert events.setdefault(event["data"].get("key"), event)["id"] == event["id"]
    return {key: events[key] for key in keys}


def wait_until_idle(members):
    wait_for(lambda: all(each.status()["pending"] == 0 for each in members), "nothing pending")


def repeats(receiver):
    return [key for key, count in collections.Counter(receiver.keys()).items() if count > 1]


def assert_expired_with_values(events):
    for key, event in events.items():
        assert (event["type"], event["data"]["value"]) == ("knell.key.expired", key), event
        assert not event["data"].get("value_unconfirmed"), event
