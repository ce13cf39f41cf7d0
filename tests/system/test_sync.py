"""Nothing reveals a write before its sync has ended, and a failed write or sync loses nothing."""

import errno
import itertools
import select
import socket

import pytest
import redis

from harness.faults import faulty
from harness.knell import SANITIZED, webhook_config
from harness.waiting import now_ms, wait_for


def send(knell, cleanup, commands):
    connection = cleanup.enter_context(socket.create_connection(("127.0.0.1", knell.port)))
    connection.sendall(commands)
    return connection


def test_no_reply_notification_or_event_precedes_its_sync(make_knell, receiver, tmp_path, cleanup):
    hold = tmp_path / "hold"
    knell = make_knell(webhook_config(receiver.url))
    knell.env = faulty(folder=knell.data_dir, hold=hold)
    client = knell.start().client()
    cleanup.callback(hold.unlink, missing_ok=True)
    subscriber = send(knell, cleanup, b"PSUBSCRIBE __keyspace@0__:new*\r\n")
    subscriber.recv(1000)
    client.config_set("notify-keyspace-events", "KA")
    client.set("gone", "x")
    client.set("old--T", "x", px=1500)

    hold.touch()
    writer = send(knell, cleanup, b"SET new x\r\nSET new--T x PXAT 1\r\nDEL gone\r\n")
    wait_for((tmp_path / "hold.held").exists)
    reads = [b"GET new", b"EXISTS gone", b"DBSIZE", b"KEYS *", b"SCAN 0", b"TTL gone"]
    readers = [send(knell, cleanup, read + b"\r\n") for read in reads]
    # By the time that the older timer is due, anything sent too soon has long arrived.
    wait_for(lambda: knell.status()["timers"] == 0)
    assert select.select([writer, subscriber, *readers], [], [], 0.2)[0] == []
    assert "new--T" not in receiver.keys()

    hold.unlink()
    assert writer.recv(5) == b"+OK\r\n"
    assert readers[0].recv(100) == b"$1\r\nx\r\n"
    assert b"new" in subscriber.recv(1000)
    receiver.wait_for_key("new--T")


def test_a_timer_that_is_already_durable_fires_without_a_sync(make_knell, receiver, tmp_path):
    hold = tmp_path / "hold"
    knell = make_knell(webhook_config(receiver.url))
    knell.env = faulty(folder=knell.data_dir, hold=hold)
    deadline_ms = now_ms() + 1500
    knell.start().client().set("a--T", "x", pxat=deadline_ms)
    hold.touch()
    first = receiver.wait_for_key("a--T")

    # The crash undoes the firing, so it fires again: as the same event.
    knell.kill()
    knell.env = {}
    knell.start()
    knell.wait_until_drained()
    assert receiver.events() in ([first], [first, first])


def test_what_a_crash_left_unsynced_is_not_read_before_the_next_sync(make_knell, tmp_path, cleanup):
    hold = tmp_path / "hold"
    knell = make_knell({})
    knell.env = faulty(folder=knell.data_dir, hold=hold)
    knell.start().client().set("gone", "x")
    cleanup.callback(hold.unlink, missing_ok=True)
    hold.touch()
    send(knell, cleanup, b"MULTI\r\nSET new x\r\nDEL gone\r\nEXEC\r\n")
    wait_for((tmp_path / "hold.held").exists)
    knell.kill()

    knell.spawn()
    wait_for(lambda: knell.log.count("is ready") == 2)
    readers = [send(knell, cleanup, read) for read in (b"GET new\n", b"GET gone\n", b"KEYS *\n")]
    assert send(knell, cleanup, b"PING\n").recv(100) == b"+PONG\r\n"
    assert select.select(readers, [], [], 0.2)[0] == []
    hold.unlink()
    assert [reader.recv(100) for reader in readers[:2]] == [b"$1\r\nx\r\n", b"$-1\r\n"]


def write_until_refused(knell):
    """Starts, writes and stops. Returns the keys that were acknowledged."""
    acknowledged = []
    knell.spawn()
    wait_for(lambda: "is ready" in knell.log or not knell.running)
    try:
        client = knell.client()
        for key, size in [("a", 10), ("b", 6000)]:
            client.set(key, key * size, ex=3600)
            acknowledged.append((key, key.encode() * size))
        client.set(f"{knell.folder.name}--T", "x", pxat=now_ms())
        acknowledged.append(None)
    except redis.ConnectionError:
        pass
    except redis.ResponseError as refusal:
        assert "disk" in str(refusal)
    knell.process.terminate()
    knell.wait()
    return acknowledged


@pytest.mark.parametrize(
    ("call", "cause"),
    [("sync", errno.EIO), ("write", errno.EIO), ("write", errno.ENOSPC), ("write", errno.EDQUOT)],
)
def test_failing_the_nth_call_loses_nothing_acknowledged(make_knell, receiver, call, cause):
    stopped = 0
    for nth in itertools.count(1, 5 if SANITIZED and call == "write" else 1):
        knell = make_knell(webhook_config(receiver.url))
        knell.env = faulty(folder=knell.data_dir, fail=f"{nth},{cause},{call}")
        acknowledged = write_until_refused(knell)
        if "fault injected" not in knell.log:
            break
        assert knell.process.returncode in (0, 1), knell.log
        if knell.process.returncode == 1:
            stopped += 1
            assert " error " in knell.log
            assert cause == errno.EIO or "is ready" not in knell.log, "a full disk is no reason"

        knell.env = {}
        client = knell.start().client()
        for key, value in filter(None, acknowledged):
            assert client.get(key) == value
        if None in acknowledged:
            receiver.wait_for_key(f"{knell.folder.name}--T")
        knell.kill()
    assert stopped >= 2
    print(f"{nth - 1} faults survived")
