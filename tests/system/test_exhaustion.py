"""A full disk, simulated, and running out of descriptors."""

import itertools
import os
import re
import socket

import pytest
import redis

from harness import full_disk
from harness.faults import SteppedClock, faulty
from harness.knell import QUICK_RETRY, SANITIZED, webhook_config
from harness.timers import fire_many
from harness.waiting import now_ms, wait_for, wait_until_ms


@pytest.fixture
def cramped(make_knell, receiver):
    knell = make_knell(webhook_config(receiver.url))
    knell.env = faulty(folder=knell.data_dir, disk_bytes=full_disk.DISK_BYTES)
    return knell.start()


def test_keys_that_fill_the_disk_are_refused_until_some_go(cramped, receiver):
    full_disk.check_filled_by_its_own_keys(cramped, receiver)


def test_cancels_and_deliveries_go_on_when_another_program_fills_the_disk(cramped, receiver):
    filler = cramped.data_dir / "filler"

    def fill():
        used = sum(path.stat().st_size for path in cramped.data_dir.iterdir())
        filler.touch()
        os.truncate(filler, full_disk.DISK_BYTES - used)

    full_disk.check_filled_by_another_program(cramped, receiver, fill, filler.unlink)


@pytest.mark.parametrize("outage", [False, True])
def test_a_disk_full_of_timers_can_fire_them_all(make_knell, receiver, tmp_path, connect, outage):
    """An event takes more room than its key did."""
    clock = SteppedClock(tmp_path / "clock")
    knell = make_knell(webhook_config(receiver.url, batch=500))
    disk_bytes = (4 if SANITIZED else 8) * 1024 * 1024
    knell.env = clock.env | faulty(folder=knell.data_dir, disk_bytes=disk_bytes)
    client = knell.start().client()
    client.set("cancelled", "x")
    with pytest.raises(redis.ResponseError, match="disk"):
        for wave in itertools.count():
            fire_many(knell.client(), f"{wave}", 500, at_ms=now_ms() + 3_600_000)
    timers = knell.restart().status()["timers"]
    assert timers > disk_bytes / 500
    keys = knell.client().keys("*--T")

    if outage:
        receiver.stop()
    clock.step(7_200_000)
    if outage:
        wait_for(lambda: "no room to note" in knell.log)
        # The rest are due and have no room to fire. No command sees them, or takes them away.
        assert connect(knell).error("FLUSHALL").startswith("MISCONF")
        assert knell.client().exists(*keys) == knell.client().delete(*keys) == 0
        assert knell.status()["timers"] > 0
        assert knell.client().delete("cancelled") == 1
        receiver.start()
    wait_for(lambda: knell.status()["timers"] == 0)
    knell.wait_until_drained()
    assert len(set(receiver.keys())) == timers
    wait_for(lambda: full_disk.accepts(knell.client(), "after", "x"))


def test_free_pages_make_room_for_a_commit_that_finds_the_disk_full(
    make_knell, receiver, tmp_path, connect, cleanup
):
    """A commit goes to the WAL first, which cannot use the database's free pages."""
    mib, hold = 1024 * 1024, tmp_path / "hold"
    knell = make_knell(webhook_config(receiver.url))
    knell.env = faulty(folder=knell.data_dir, disk_bytes=128 * mib, hold=hold)
    client = knell.start().client()
    client.set("old", b"x" * 15 * mib)
    client.delete("old")
    wait_for(lambda: knell.status()["store"]["compactions"] == 1)
    client.set("synced", "x")

    cleanup.callback(hold.unlink, missing_ok=True)
    hold.touch()
    writer = connect(knell)
    writer.send("SET", "held", "x")
    wait_for((tmp_path / "hold.held").exists, "a sync to be held")
    writer.send("SET", "new", b"y" * 9 * mib)
    memory = re.compile(rb"^knell_keyspace_memory_bytes (\d+)", re.MULTILINE)
    wait_for(lambda: int(memory.search(knell.get("/metrics")[1])[1]) > 9 * mib, "the write")
    # Even without the reserve and the WAL, only 7 MiB are left.
    (knell.data_dir / "filler").touch()
    os.truncate(knell.data_dir / "filler", 121 * mib - (knell.data_dir / "knell.db").stat().st_size)
    hold.unlink()

    assert writer.read() == writer.read() == ("+", b"OK")
    assert client.strlen("new") == 9 * mib


def fill_with_a_backlog(make_knell, receiver, **destination):
    knell = make_knell(webhook_config(receiver.url, batch=100, **destination))
    knell.env = faulty(folder=knell.data_dir, disk_bytes=8 * 1024 * 1024)
    knell.start().output("pause", "hook")
    knell.client().set("cancelled", "x")
    with pytest.raises(redis.ResponseError, match="disk"):
        for wave in itertools.count():
            fire_many(knell.client(), f"{wave}", 25, "v" * 2000)
    wait_for(lambda: knell.status()["timers"] == 0)
    return knell, knell.status()["pending"]


@pytest.mark.parametrize(("status", "give_up"), [(410, "1h"), (500, "1h"), (503, "100ms")])
def test_a_backlog_that_fills_the_disk_can_fail_and_then_arrive(
    make_knell, receiver, status, give_up
):
    """A retry or a dead letter takes more room than an event that waits."""
    knell, count = fill_with_a_backlog(
        make_knell, receiver, retry=QUICK_RETRY | {"give_up": give_up}
    )
    receiver.answer = lambda _: (status, {}, b"e" * 500)
    knell.output("resume", "hook")
    wait_for(lambda: "no room to note" in knell.log or knell.status()["dead"] == count)
    assert knell.client().delete("cancelled") == 1

    receiver.answer = lambda _: 200
    knell.wait_until_drained()
    knell.output("dead", "replay", "--all")
    knell.wait_until_drained()
    assert len(receiver.keys()) == len(set(receiver.keys())) == count
    assert "reserve is spent" not in knell.log


def test_a_backlog_that_fills_the_disk_reaches_a_slow_receiver(make_knell, receiver):
    """What is in flight is in the journal, and a compaction needs room to copy it."""
    knell, count = fill_with_a_backlog(make_knell, receiver, concurrency=64)
    answers_ms = itertools.cycle([now_ms() + late_ms for late_ms in (400, 1000, 1000, 1000)])
    receiver.answer = lambda _: wait_until_ms(next(answers_ms)) or 200
    knell.output("resume", "hook")
    knell.wait_until_drained()
    assert len(receiver.keys()) == count
    assert "reserve is spent" not in knell.log


def test_a_backlog_that_fills_the_disk_can_be_given_up_and_dropped(make_knell, receiver):
    knell, _ = fill_with_a_backlog(make_knell, receiver)
    knell.configure({"routes": [{"tag": "T", "to": "none"}]})
    knell.output("reload")

    def drop_what_died():
        knell.output("dead", "drop", "--all")
        status = knell.status()
        return status["pending"] + status["dead"] == 0

    wait_for(lambda: knell.status()["dead"] > 500)
    wait_for(drop_what_died)
    wait_for(lambda: full_disk.accepts(knell.client(), "after", "x"))


def test_running_out_of_descriptors_loses_nothing_and_passes(start_knell, receiver):
    knell = start_knell(webhook_config(receiver.url), wrapper=["prlimit", "--nofile=100:100"])
    client = knell.client()
    client.ping()
    crowd = [socket.create_connection(("127.0.0.1", knell.port)) for _ in range(150)]
    wait_for(lambda: "open files" in knell.log)
    client.set("a--T", "x", pxat=now_ms())
    assert client.set("b", "stored")
    for connection in crowd:
        connection.close()
    receiver.wait_for_key("a--T")
    assert knell.restart().client().get("b") == b"stored"
