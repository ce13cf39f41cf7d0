"""Programs as a destination: what they get, what their end means, and what they cannot do."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from harness.delivering import HOSTILE_TEXTS, children_of, config_for, numbered_keys, wait_for_dead
from harness.timers import fire
from harness.waiting import wait_for

ONE_TRY = {"give_up": "0s"}


def shell(script, exec=None, **destination):
    return config_for(exec={"command": ["sh", "-c", script], **(exec or {})}, **destination)


def lines_of(path):
    return path.read_text().splitlines() if path.exists() else []


def state_of(pid):
    """Its letter in /proc, or None once it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None


def test_a_program_gets_the_event_as_data_and_a_clean_environment(start_knell):
    script = 'cat > "$KNELL_ID.event"; cat /proc/$$/environ > "$KNELL_ID.env"'
    own = {"env": {"DB_URL": "a=b {{key}} $x", "TZ": "Asia/Tokyo"}}
    inherited = {"PATH": os.environ["PATH"], "HOME": "/home/x", "LANG": "C.UTF-8", "TZ": "UTC"}
    knell = start_knell(shell(script, own), env=inherited | {"KNELL_TOKEN": "private"})
    for text in HOSTILE_TEXTS:
        fire(knell, f"{text}--T", value=text)
    wait_for(lambda: len(list(knell.folder.glob("*.env"))) == len(HOSTILE_TEXTS))
    knell.wait_until_drained()

    values = []
    for path in knell.folder.glob("*.event"):
        line, rest = path.read_bytes().split(b"\n")
        event = json.loads(line)
        values.append(event["data"]["value"])
        name = values[-1].replace("\0", "\ufffd")
        variables = path.with_suffix(".env").read_bytes().decode().split("\0")[:-1]
        assert rest == b""
        assert dict(each.split("=", 1) for each in variables) == inherited | own["env"] | {
            "KNELL_ID": event["id"],
            "KNELL_TYPE": "knell.key.expired",
            "KNELL_KEY": f"{name}--T",
            "KNELL_NAME": name,
            "KNELL_TAG": "T",
            "KNELL_DB": "0",
        }
    assert sorted(values) == sorted(HOSTILE_TEXTS)
    assert not (knell.folder / "hacked").exists()


def test_a_batch_is_one_run_with_a_line_each_and_no_event_variables(make_knell, tmp_path):
    program = tmp_path / "handle"
    program.write_text('#!/bin/sh\necho "$(wc -l) ${KNELL_KEY-unset} $1" >> runs\n')
    program.chmod(0o755)
    exec = {"command": ["./handle", "{{key}} $HOME"], "dir": str(tmp_path)}
    knell = make_knell(config_for(exec=exec, batch=10)).start()
    knell.output("pause", "out")
    fire(knell, *numbered_keys(4))
    wait_for(lambda: knell.status()["pending"] == 4)
    knell.output("resume", "out")
    knell.wait_until_drained()
    assert lines_of(tmp_path / "runs") == ["4 unset {{key}} $HOME"]


def test_a_child_inherits_no_descriptor_and_no_signal_setting(start_knell, receiver):
    """knell has a socket of libcurl's open, and was itself started with signals set aside."""
    set_aside = (
        "import os, signal as s, sys; s.signal(s.SIGCHLD, s.SIG_IGN);"
        "s.pthread_sigmask(s.SIG_BLOCK, [s.SIGUSR1]); os.execv(sys.argv[1], sys.argv[1:])"
    )
    config = config_for(exec={"command": ["sleep", "600"]})
    config["routes"].append({"tag": "HOOK", "to": "hook"})
    config["destinations"]["hook"] = {"http": {"url": receiver.url}}
    knell = start_knell(config, wrapper=[sys.executable, "-c", set_aside])
    fire(knell, "a--HOOK")
    receiver.wait_for_events(1)
    fire(knell, "a--T")
    [child] = wait_for(lambda: children_of(knell.process.pid))
    folder = Path(f"/proc/{child}")
    wait_for(lambda: "nanosleep" in (folder / "wchan").read_text(), "sleep to have started")

    status = dict(line.split(":\t") for line in lines_of(folder / "status") if ":\t" in line)
    standard_signals = (1 << 31) - 1
    assert (int(status["SigBlk"], 16), int(status["SigIgn"], 16) & standard_signals) == (0, 0)
    assert sorted(os.listdir(folder / "fd")) == ["0", "1", "2"]
    assert os.getpgid(child) == child
    knell.output("pause", "out")
    os.kill(child, signal.SIGTERM)
    wait_for(lambda: "killed by signal 15" in knell.log)
    assert children_of(knell.process.pid) == []


@pytest.mark.parametrize(("before", "limit"), [([], "2000"), (["prlimit", "--nofile=300:"], "300")])
def test_a_program_has_knells_raised_open_files_limit_unless_prlimit_lowers_it(
    start_knell, before, limit
):
    config = config_for(exec={"command": [*before, "sh", "-c", "ulimit -Sn > limit"]})
    knell = start_knell(config, wrapper=["prlimit", "--nofile=1000:2000"])
    fire(knell, "a--T")
    assert wait_for(lambda: lines_of(knell.folder / "limit")) == [limit]


def test_exit_65_is_final_and_the_end_of_both_outputs_is_kept(start_knell):
    script = """
        test -e tried || { touch tried; exit 1; }
        seq 100000; echo "cannot reach $DB_URL" >&2; printf '\\033[2J' >&2; exit 65
    """
    knell = start_knell(shell(script, {"env": {"DB_URL": "mysql://me:pass-word@db"}}))
    fire(knell, "a--T")
    [letter] = wait_for_dead(knell)
    assert (letter["reason"], letter["attempts"]) == ("rejected", 2)
    error = letter["last_error"]
    assert error.startswith("exit 65; stderr: cannot reach *** \\x1B[2J; stdout: ...")
    assert error.endswith("99999 100000")
    assert len(error) < 1000


def test_a_bad_handler_costs_one_slot_until_its_whole_group_is_ended(start_knell):
    script = """
        echo $$ >> pids
        case $KNELL_NAME in
        hangs) sleep 600 & echo $! >> pids; wait ;;
        stubborn) trap '' TERM; sleep 600 & echo $! >> pids; wait ;;
        floods) head -c 100000000 /dev/zero; exec sleep 600 ;;
        *) echo $KNELL_NAME >> done ;;
        esac
    """
    knell = start_knell(shell(script, {"timeout": "1500ms"}, concurrency=4, retry=ONE_TRY))
    descriptors, resident_kib = knell.descriptor_count(), knell.proc_status("VmRSS")
    # None reads its input, which is more than a pipe holds.
    fire(knell, "hangs--T", "stubborn--T", "floods--T", *numbered_keys(5), value="x" * 200_000)
    letters = wait_for_dead(knell, 3)
    knell.wait_until_drained()
    assert sorted(each["event"]["subject"] for each in letters) == [
        "floods--T",
        "hangs--T",
        "stubborn--T",
    ]
    assert all(each["last_error"].startswith("timeout") for each in letters)
    assert len(lines_of(knell.folder / "done")) == 5
    for pid in lines_of(knell.folder / "pids"):
        wait_for(lambda pid=pid: state_of(pid) in (None, "Z"), f"{pid} to end")
    assert children_of(knell.process.pid) == []
    wait_for(lambda: knell.descriptor_count() <= descriptors, "the pipes to be closed")
    assert knell.proc_status("VmRSS") - resident_kib < 60_000


def test_a_large_input_arrives_while_the_program_writes_as_much(start_knell):
    knell = start_knell(config_for(exec={"command": ["tee", "copy"]}))
    fire(knell, "a--T", value="x" * (3 << 20))
    wait_for(lambda: (knell.folder / "copy").exists())
    knell.wait_until_drained()
    assert json.loads((knell.folder / "copy").read_text())["data"]["value"] == "x" * (3 << 20)


def test_a_run_is_over_when_the_program_exits_whatever_it_leaves_behind(start_knell, cleanup):
    knell = start_knell(shell("sleep 60 & echo $! > pid"))
    fire(knell, "a--T")
    [pid] = wait_for(lambda: lines_of(knell.folder / "pid"))
    cleanup.callback(os.kill, int(pid), signal.SIGKILL)
    knell.wait_until_drained()
    assert state_of(pid) not in (None, "Z")


def test_a_stop_ends_the_runs_that_outlast_it_and_they_are_repeated(start_knell):
    script = "sleep 600 & echo $! >> pids; wait"
    knell = start_knell(shell(script) | {"shutdown_timeout": "50ms"})
    fire(knell, "a--T")
    [pid] = wait_for(lambda: lines_of(knell.folder / "pids"))
    knell.restart()
    wait_for(lambda: state_of(pid) in (None, "Z"), "the run to end")
    wait_for(lambda: len(lines_of(knell.folder / "pids")) == 2, "a second run")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [(Path.unlink, "No such file"), (lambda path: path.write_text("true"), "needs a #! line")],
    ids=["removed", "no interpreter"],
)
def test_a_program_that_cannot_start_is_tried_until_it_can(start_knell, tmp_path, spoil, words):
    def install():
        (tmp_path / "new").write_text("#!/bin/sh\n")
        (tmp_path / "new").chmod(0o755)
        (tmp_path / "new").rename(tmp_path / "handle")

    install()
    knell = start_knell(config_for(exec={"command": [str(tmp_path / "handle")]}))
    spoil(tmp_path / "handle")
    fire(knell, "a--T")
    wait_for(lambda: words in knell.log)
    install()
    knell.wait_until_drained()
    assert knell.dead() == []
