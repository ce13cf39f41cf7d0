"""The commands that look at and drive a running knell."""

import json
import re
import socket
import subprocess
import unicodedata

import pytest

from harness.groups import freeze, member_config, set_keys, wait_until_shared
from harness.knell import BINARY, SANITIZED, SECRET, run_cli, webhook_config
from harness.operating import get_json, make_dead_letters, post, set_many
from harness.redis_server import RedisServer
from harness.waiting import PATIENCE_S, now_ms, wait_for

HOSTILE = "<b>\x1b[2J\u202e\n--T"


def as_json(knell, *arguments):
    return json.loads(knell.output(*arguments, "--json"))


def dead_keys(knell, *arguments):
    lines = knell.output("dead", "list", "--json", *arguments).splitlines()
    return [json.loads(line)["key"] for line in lines]


def test_status_counts_and_tells_what_is_wrong_and_what_to_do(knell, receiver):
    assert "is healthy: 0 timers, 0 pending, 0 dead" in knell.output("status")
    assert "never matched" in knell.output("status")
    make_dead_letters(knell, receiver, ["gone--T"])
    receiver.stop()
    set_many(knell, ["later--T"], ex=600)
    set_many(knell, ["a--T", "b--T", "c--T"], px=1)
    wait_for(lambda: knell.status()["destinations"][0]["down"], "the destination to be down")

    status = knell.status()
    assert [status[name] for name in ("timers", "pending", "dead", "healthy")] == [1, 3, 1, False]
    problems = [(each["severity"], each["subject"]) for each in status["problems"]]
    assert problems == [("error", "hook"), ("warning", "dead letters")]
    text = knell.output("status")
    assert re.search(r"^error +hook: down, with 3 pending: .*connect", text, re.M | re.I)
    assert "knell dead replay" in text
    assert "never matched" not in text
    assert knell.output("health", "--ready") == "ok\n"
    assert SECRET[6:] not in text + json.dumps(status) + knell.get("/metrics")[1].decode()


def test_a_group_shows_its_members_and_a_list_that_lacks_one_fails(
    start_knell, receiver, cleanup, tmp_path
):
    server = cleanup.enter_context(RedisServer(tmp_path))
    members = [start_knell(member_config(server.url, receiver.url)) for _ in range(2)]
    asked, other = wait_until_shared(members)
    set_keys(cleanup.enter_context(server.client()), "k", 40, 600_000)
    wait_for(lambda: asked.status()["timers"] == 40, "the keys to be tracked")

    text = asked.output("status")
    assert re.search(
        r"^MEMBER OF g .*\n\S+ \(this one\) +active +32 .*\n\S+ +active +32 ", text, re.M
    )
    metrics = "".join(each.get("/metrics")[1].decode() for each in members)
    assert sum(map(int, re.findall(r"^knell_timers\S+ (\d+)", metrics, re.M))) == 40
    assert metrics.count('knell_group_members{source="shop"} 2') == 2

    freeze(other)
    partial = asked.cli("dead", "list", "--json")
    assert (partial.returncode, partial.stdout) == (1, "")
    assert "did not answer" in partial.stderr


def test_timers_come_earliest_first_from_every_database(knell):
    start = now_ms() + 600_000
    for db, key, delay in [(0, "c--T", 3), (3, "a--T", 1), (0, "b", 2)]:
        knell.client(db=db).set(key, "v", pxat=start + delay)
    knell.client().set("no-deadline--T", "v")

    listed = as_json(knell, "timers")["timers"]
    assert [(each["key"], each["db"], each["deadline_ms"], each["route"]) for each in listed] == [
        ("a--T", 3, start + 1, "T"),
        ("b", 0, start + 2, None),
        ("c--T", 0, start + 3, "T"),
    ]
    assert [each["key"] for each in as_json(knell, "timers", "*--T")["timers"]] == ["a--T", "c--T"]
    assert re.search(r"^in 9m 5\ds .* \(no route\) .* b$", knell.output("timers"), re.M)
    assert "The first 1 of 3" in knell.output("timers", "-n", "1")
    assert knell.cli("timers", "--limit", "0").returncode == 2


def test_a_search_and_the_schedule_cover_many_timers(knell):
    start = now_ms() + 1_830_000
    with knell.client().pipeline(transaction=False) as pipeline:
        for number in range(6000):
            pipeline.set(f"k:{number}--T", "v", pxat=start + number % 2 * 7_200_000 + number)
        pipeline.execute()

    found = as_json(knell, "timers", "k:*8--T", "--limit", "3")
    assert [each["key"] for each in found["timers"]] == ["k:8--T", "k:18--T", "k:28--T"]
    assert found["total"] == 600
    schedule = get_json(knell, "schedule")
    assert schedule["estimated"]
    assert sum(schedule["counts"][29:31]) == sum(schedule["counts"])
    assert sum(schedule["counts"]) == pytest.approx(3000, rel=0.2)
    assert schedule["later"] == pytest.approx(3000, rel=0.2)


def test_dead_letters_are_selected_by_id_destination_match_or_all(knell, receiver):
    make_dead_letters(knell, receiver, ["a:1--T", "a:2--T", "b:1--T", "b:2--T", "c--T"])
    letters = {each["key"]: each for each in knell.dead()}
    first = letters["a:1--T"]
    assert (first["destination"], first["reason"]) == ("hook", "rejected")
    assert first["event"] in [request.events[0] for request in receiver.requests]
    assert re.search(
        rf"^{first['id']} .* hook +1  a:1--T +rejected: .*410", knell.output("dead", "list"), re.M
    )
    assert sorted(dead_keys(knell, "--match", "b:*")) == ["b:1--T", "b:2--T"]
    assert dead_keys(knell, "--destination", "other") == []

    assert knell.output("dead", "replay", first["id"]) == "Replayed 1 dead letter.\n"
    assert receiver.wait_for_key("a:1--T") == first["event"]
    assert knell.cli("dead", "replay", first["id"]).returncode == 1
    assert knell.cli("dead", "drop", "not-an-id").returncode == 2
    assert as_json(knell, "dead", "drop", "--match", "b:*", "--destination", "hook")["dropped"] == 2

    knell.kill()
    knell.start()
    assert sorted(dead_keys(knell)) == ["a:2--T", "c--T"]
    assert knell.output("dead", "replay", "--all") == "Replayed 2 dead letters.\n"
    knell.wait_until_drained()
    assert set(receiver.keys()) == {"a:1--T", "a:2--T", "c--T"}
    assert knell.output("dead", "list") == "No dead letters.\n"


def test_a_long_list_is_whole_and_costs_nothing_while_it_is_not_read(knell):
    keys = [f"k:{number}--NOROUTE" for number in range(1200)]
    set_many(knell, keys, "v" * 30_000, px=1)
    wait_for(lambda: knell.status()["dead"] == len(keys), "the dead letters")
    with socket.create_connection(("127.0.0.1", knell.admin_port)) as never_reads:
        before_kib = knell.proc_status("VmRSS")
        never_reads.sendall(b"GET /api/v1/dead HTTP/1.1\r\n\r\n")
        assert sorted(dead_keys(knell)) == sorted(keys)
        assert SANITIZED or knell.proc_status("VmRSS") - before_kib < 16 * 1024

    screenful = knell.output("dead", "list").splitlines()
    assert len(screenful) == 52
    assert "--all lists every one" in screenful[-1]
    assert len(knell.output("dead", "list", "--all").splitlines()) == len(keys) + 1
    assert len(dead_keys(knell, "--limit", "300")) == 300


def test_a_pause_survives_a_crash_right_after_it(knell, receiver):
    assert "Paused hook" in knell.output("pause", "hook")
    knell.kill()
    knell.start()
    set_many(knell, ["held--T"], px=1)
    wait_for(lambda: knell.status()["pending"] == 1, "the event to fire")
    assert knell.status()["destinations"][0]["state"] == "paused"
    assert "as it is paused" in knell.output("inspect", "held--T")
    assert receiver.requests == []

    knell.output("resume", "hook")
    receiver.wait_for_key("held--T")
    unknown = knell.cli("pause", "hoook")
    assert unknown.returncode == 1
    assert "the configuration has: hook" in unknown.stderr


def test_reload_prints_the_errors_and_takes_a_new_token(knell, receiver):
    knell.configure(webhook_config(receiver.url, concurency=1))
    refused = knell.cli("reload")
    assert refused.returncode == 2
    assert re.search(r"knell\.yaml:\d+:\d+: .*concurrency", refused.stderr)

    knell.configure(webhook_config(receiver.url) | {"admin": {"token": "new"}})
    assert knell.output("reload") == "Reloaded.\n"
    assert knell.get("/api/v1/status")[0] == 401
    assert knell.get("/api/v1/status", {"Authorization": "Bearer new"})[0] == 200


@pytest.mark.parametrize(
    ("event", "times", "reason"),
    [
        ("expired", ["deadline_ms"], None),
        ("presumed_expired", ["deadline_ms"], "gap"),
        ("gap", ["from_ms", "to_ms"], None),
        ("set", [], None),
    ],
)
def test_route_and_send_make_up_an_event_like_a_real_one(start_knell, event, times, reason):
    route = {"tag": "T", "events": ["expired", "gap", "set"], "to": "console"}
    knell = start_knell({"routes": [route], "destinations": {"console": {"log": {}}}})
    started_ms = now_ms()
    shown, sent = (
        as_json(knell, command, "a--T", "--event", event)["event"]["data"]
        for command in ("route", "send")
    )
    for data in (shown, sent):
        assert all(started_ms <= data.pop(name) <= now_ms() for name in times)
        assert data.get("reason") == reason
    assert sent == shown | {"test": True}


def test_send_delivers_a_test_event_once_and_shows_each_answer(start_knell, receiver):
    config = webhook_config(receiver.url)
    config["routes"][0]["to"] = ["hook", "console"]
    config["destinations"]["console"] = {"log": {}}
    knell = start_knell(config)

    answer = as_json(knell, "send", "a--T", '{"n":0.1}')
    assert receiver.events() == knell.printed_events() == [answer["event"]]
    data = answer["event"]["data"]
    assert (data["test"], data["value"]) == (True, '{"n":0.1}')

    receiver.answer = lambda request: (500, {}, b"out of order")
    failed = knell.cli("send", "b--T", "--destination", "hook")
    assert failed.returncode == 1
    assert re.search(r"^hook +failed .*500.*out of order", failed.stdout, re.M)
    assert receiver.requests[1].events[0]["id"] != answer["event"]["id"]
    assert (knell.status()["pending"], knell.status()["dead"]) == (0, 0)
    assert len(knell.printed_events()) == 1

    for arguments, message in [
        (["plain"], "no route takes"),
        (["a--T", "--from", "nowhere"], 'no source "nowhere"'),
        (["a--T", "--destination", "nowhere"], "does not lead to nowhere"),
    ]:
        refused = knell.cli("send", *arguments)
        assert refused.returncode == 1
        assert message in refused.stderr


def test_a_backup_is_a_data_folder(knell, start_knell, receiver, tmp_path):
    set_many(knell, ["kept--T"], ex=600)
    backup = ["backup", "copy", "-c", knell.config_path]
    assert "Copied" in run_cli(*backup, cwd=tmp_path).stdout
    again = run_cli(*backup, cwd=tmp_path)
    assert again.returncode == 1
    assert "empty" in again.stderr
    assert post(knell, "backup", {"folder": str(tmp_path / "other")})[0] == 403

    restored = start_knell(webhook_config(receiver.url) | {"data_dir": str(tmp_path / "copy")})
    assert restored.client().get("kept--T") == b"v"


@pytest.fixture
def tail(knell, cleanup):
    """Starts `knell tail`, and returns its lines once it follows."""

    def start(*arguments):
        path = knell.folder / f"tail{len(arguments)}"
        command = [BINARY, "tail", *arguments, "-c", knell.config_path]
        process = subprocess.Popen(command, stdout=cleanup.enter_context(path.open("w")))
        cleanup.callback(process.wait, PATIENCE_S)
        cleanup.callback(process.terminate)

        def follows():
            set_many(knell, ["seen:probe"], ex=600)
            knell.client().delete("seen:probe")
            return path.stat().st_size > 0

        wait_for(follows, "tail to follow")
        return lambda: [line for line in path.read_text().split("\n")[:-1] if "probe" not in line]

    return start


def test_tail_shows_events_and_outcomes_as_they_happen(knell, receiver, tail):
    as_text, as_lines = tail(), tail("seen:*", "--json")
    answers = iter([200, 500, 200])
    receiver.answer = lambda request: next(answers)
    set_many(knell, [HOSTILE], px=1)
    receiver.wait_for_events(1)
    set_many(knell, ["seen:1--T"], px=1)

    wait_for(lambda: '"delivered"' in "".join(as_lines()), "the outcome")
    entries = [json.loads(line) for line in as_lines()]
    assert {each["key"] for each in entries} == {"seen:1--T"}
    assert [each["kind"] for each in entries] == ["fired", "failed", "delivered"]
    wait_for(lambda: len(as_text()) == 5, "five lines")
    assert re.search(r"failed +seen:1--T +hook, attempt 1: .*500", "\n".join(as_text()))
    assert "\x1b" not in "".join(as_text())


def test_a_tail_that_falls_behind_is_told_what_it_missed(knell):
    keys = [f"{number}:{'k' * 20_000}" for number in range(600)]
    with socket.create_connection(("127.0.0.1", knell.admin_port), PATIENCE_S) as slow:
        slow.sendall(b"GET /api/v1/tail HTTP/1.0\r\n\r\n")
        stream = slow.makefile("rb")
        while stream.readline().strip():
            pass
        set_many(knell, keys, ex=600)
        knell.client().delete(*keys)
        shown = missed = 0
        while shown + missed < len(keys):
            if line := stream.readline().strip():
                entry = json.loads(line)
                shown += entry["kind"] == "deleted"
                missed += entry.get("count", 0)
    assert missed > 0
    assert shown + missed == len(keys)


def test_keys_stay_text_in_the_terminal_and_columns_stay_aligned(knell, receiver):
    make_dead_letters(knell, receiver, [HOSTILE, b"\xff\x00--T", "注文--T"])
    set_many(knell, [HOSTILE], ex=600)
    for command in (["dead", "list"], ["timers"], ["inspect", "*"]):
        text = knell.output(*command)
        assert r"<b>\x1b[2J" in text.replace(r"\x1B", r"\x1b")
        assert not re.search("[\x00\x1b\u202e]", text)

    def columns(text):
        return sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in text)

    rows = knell.output("dead", "list").splitlines()[1:]
    assert len({columns(row.split("rejected")[0]) for row in rows}) == 1
    assert {each.get("key_base64") for each in knell.dead()} == {None, "/wAtLVQ="}
