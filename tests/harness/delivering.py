"""What the tests of destinations share."""

from pathlib import Path

from harness.knell import QUICK_RETRY
from harness.waiting import wait_for

# Text that would be code, a path or markup if a destination took it for more than data.
HOSTILE_TEXTS = [
    "quote\"'`\\",
    "line\r\nX-Injected: 1\r\n\r\n",
    "../../admin",
    "..",
    ".",
    "a/b?c=d&e=f#g+h;i",
    "100%2F%",
    "$(touch hacked); ${HOME}",
    "{{value}} {{nothing}}",
    " spaces at both ends ",
    "nul\0byte\x1b[2J",
    "заказ 注文 🎉",
    "",
]


def numbered_keys(count):
    return [f"k{number}--T" for number in range(count)]


def config_for(**destination):
    """Sends the tag T to one destination, named out."""
    return {
        "routes": [{"tag": "T", "to": "out"}],
        "destinations": {"out": {"retry": QUICK_RETRY, **destination}},
    }


def wait_for_dead(knell, count=1):
    wait_for(lambda: knell.status()["dead"] >= count, f"{count} dead letters")
    return knell.dead()


def children_of(pid):
    tasks = Path(f"/proc/{pid}/task")
    return [int(child) for each in tasks.glob("*/children") for child in each.read_text().split()]
