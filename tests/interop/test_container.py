"""knell as the first process of a PID namespace, as in a container. It needs user namespaces."""

import os
import signal

from harness.delivering import children_of, config_for, numbered_keys, wait_for_dead
from harness.timers import fire
from harness.waiting import wait_for


def test_as_a_containers_first_process_knell_reaps_orphans(start_knell):
    container = ["unshare", "--map-root-user", "--pid", "--mount-proc", "--kill-child"]
    script = "(true &); echo $PPID >> parents; exit 65"
    knell = start_knell(config_for(exec={"command": ["sh", "-c", script]}), wrapper=container)
    [pid] = children_of(knell.process.pid)
    try:
        fire(knell, *numbered_keys(30))
        assert {each["last_error"] for each in wait_for_dead(knell, 30)} == {"exit 65"}
        assert set((knell.folder / "parents").read_text().split()) == {"1"}
        wait_for(lambda: children_of(pid) == [], "every orphan to be reaped")
    finally:
        os.kill(pid, signal.SIGTERM)
    assert knell.wait() == 0
