"""Reloading, systemd's protocol, compaction, and what a restart keeps."""

import shutil
import signal
import socket
import threading

import pytest
from standardwebhooks import Webhook

from harness.knell import SECRET, run_cli, webhook_config
from harness.timers import fire, fire_many
from harness.waiting import PATIENCE_S, now_ms, wait_for


def reloads(knell):
    return knell.log.count("reloaded the configuration")


def test_an_expiry_becomes_a_signed_webhook_although_knell_was_killed(knell, receiver):
    knell.client().set("order:42--T", '{"sku":7}', px=700)
    knell.kill()
    knell.start()
    (request,) = receiver.wait_for_requests(1)
    data = Webhook(SECRET).verify(request.body, request.headers)["data"]
    assert (data["name"], data["value"]) == ("order:42", '{"sku":7}')
    assert request.received_ms >= data["deadline_ms"]


def test_sighup_takes_a_new_url_and_secret_for_events_that_wait(start_knell, start_receiver):
    old, new = start_receiver(lambda _: 503), start_receiver()
    knell = start_knell(webhook_config(old.url))
    keys = fire_many(knell.client(), "k", 50)
    old.wait_for_requests(2)
    secret = run_cli("secret").stdout.strip()
    knell.configure(webhook_config(new.url, http={"secret": secret}))
    knell.process.send_signal(signal.SIGHUP)
    new.wait_for_events(50)
    assert sorted(new.keys()) == sorted(keys)
    for request in new.requests:
        Webhook(secret).verify(request.body, request.headers)


def test_reloads_under_load_lose_and_repeat_nothing(start_knell, receiver):
    knell = start_knell(webhook_config(receiver.url, concurrency=4))
    keys, client = [], knell.client()
    for round_, order in enumerate(["key", "none", "strict", "none"] * 3):
        keys += fire_many(client, f"{round_}", 100)
        knell.configure(webhook_config(receiver.url, concurrency=4, order=order))
        knell.output("reload")
    knell.wait_until_drained()
    assert sorted(receiver.keys()) == sorted(keys)
    assert receiver.most_in_flight <= 4


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"routes": [{"tag": "T", "to": "hok"}]}, "knell.yaml:"),
        ({"keyspace": {"listen": "127.0.0.1:1"}}, "keyspace.listen has changed"),
    ],
)
def test_a_refused_file_leaves_the_old_one_in_force(knell, receiver, change, cause):
    knell.configure(knell.config | change)
    result = knell.cli("reload")
    assert result.returncode != 0
    assert cause in result.stderr
    assert cause in knell.log
    fire(knell, "a--T")
    receiver.wait_for_key("a--T")


@pytest.mark.parametrize("names", ["a", "abc", "ac", "ba"])
def test_a_reload_keeps_the_watched_servers_and_their_order(start_knell, server, names):
    def watching(names):
        return {"redis": {name: {"url": server.url, "group": False} for name in names}}

    knell = start_knell(watching("ab"))
    knell.configure(watching(names))
    result = knell.cli("reload")
    assert result.returncode == 2
    assert "the list of servers under redis has changed" in result.stderr
    assert [source["name"] for source in knell.status()["sources"]] == ["a", "b"]


def test_watch_config_follows_a_config_maps_swap_of_links(make_knell, start_receiver):
    receivers = [start_receiver(), start_receiver()]
    knell = make_knell({}, arguments=["--watch-config"])
    for number, receiver in enumerate(receivers):
        knell.configure(webhook_config(receiver.url))
        (knell.folder / f"..{number}").mkdir()
        knell.config_path.rename(knell.folder / f"..{number}/knell.yaml")
    (knell.folder / "..data").symlink_to("..0")
    knell.config_path.symlink_to("..data/knell.yaml")
    knell.start()

    (knell.folder / "..data_tmp").symlink_to("..1")
    (knell.folder / "..data_tmp").rename(knell.folder / "..data")
    shutil.rmtree(knell.folder / "..0")
    wait_for(lambda: reloads(knell) == 1)
    fire(knell, "a--T")
    receivers[1].wait_for_key("a--T")

    knell.configure(webhook_config(receivers[0].url))
    wait_for(lambda: reloads(knell) == 2)
    fire(knell, "b--T")
    receivers[0].wait_for_key("b--T")


def test_systemd_hears_of_readiness_reloads_health_and_the_stop(make_knell, receiver, cleanup):
    manager = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind("")
    manager.settimeout(PATIENCE_S)
    address = "@" + manager.getsockname()[1:].decode()
    env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "600000"}
    knell = make_knell(webhook_config(receiver.url), env=env).spawn()
    messages = iter(lambda: manager.recv(100), None)
    states = (message for message in messages if message != b"WATCHDOG=1")

    assert next(messages) == b"READY=1"
    assert knell.client().ping()
    assert [next(messages), next(messages)] == [b"WATCHDOG=1"] * 2
    knell.process.send_signal(signal.SIGHUP)
    assert [next(states), next(states)] == [b"RELOADING=1", b"READY=1"]
    knell.process.terminate()
    assert next(states) == b"STOPPING=1"
    assert knell.wait() == 0


def test_compaction_bounds_the_folder_and_keeps_ids(start_knell, start_receiver, cleanup):
    release = threading.Event()
    cleanup.callback(release.set)
    receiver = start_receiver(lambda _: release.wait() and 200)
    knell = start_knell(webhook_config(receiver.url, http={"timeout": "5m"}, concurrency=1))
    client = knell.client()
    keys = fire_many(client, "undelivered", 2000)
    client.set("next-year--T", "kept", ex=365 * 86400)
    (cut_off,) = receiver.wait_for_requests(1)
    for _ in range(400):
        client.set("churn", b"x" * 200_000)
    sizes = [(knell.data_dir / name).stat().st_size for name in ("knell.db", "knell.db-wal")]
    assert sum(sizes) < 30_000_000, "80 MB were written"

    knell.kill()
    release.set()
    knell.start().client().pexpireat("next-year--T", now_ms())
    assert receiver.wait_for_key("next-year--T")["data"]["value"] == "kept"
    assert receiver.requests[1].body == cut_off.body
    assert receiver.keys()[1:-1] == keys


def test_no_id_is_used_again_after_a_wipe_or_a_restore(knell, receiver, tmp_path):
    knell.output("backup", tmp_path / "backup")
    for count, source in enumerate([None, tmp_path / "backup", tmp_path / "backup", None], 1):
        knell.stop()
        shutil.rmtree(knell.data_dir)
        if source:
            shutil.copytree(source, knell.data_dir)
        fire(knell.start(), "a--T")
        receiver.wait_for_events(count)
    assert len({event["id"] for event in receiver.events()}) == 4


def test_the_history_keeps_to_its_size(start_knell, receiver):
    knell = start_knell(webhook_config(receiver.url) | {"history": "256KiB"})
    client = knell.client()
    for wave in range(40):
        client.delete(*fire_many(client, f"{wave}:{'k' * 200}", 200, at_ms=now_ms() + 3_600_000))
    assert "deleted" in knell.output("inspect", "39:*:199--T")
    wait_for(lambda: "deleted" not in knell.cli("inspect", "0:*").stdout)
