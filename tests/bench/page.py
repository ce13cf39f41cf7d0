"""Writes docs/performance.md, its chart, and the figures that both are made from."""

import inspect
import json
import statistics
import textwrap

from bench import chart
from bench.run import number

RESULTS_FILE = "performance/results.json"
CHART_FILE = "performance/chart.svg"

HEAD = """# Performance

`make bench` measures knell beside its peers and writes this page; its text is in `tests/bench/`.

```sh
make bench                       # every default case, about 10 minutes
make bench CASES="set memory"    # just these; the other figures stay
```
"""

METHOD = """## Method

- knell runs with its defaults, so every write is synced and the history is on. Only `concurrency`
  is raised, to the 64 connections that the peers get too.
- The server, the load generator and the receiver (nginx, one process) share one machine and talk
  over loopback. Absolute figures move from run to run; the ratios within a run move less.
- Contenders take turns, for two to five rounds. A cell is the median, with the least and the
  greatest in brackets; a cell without brackets was measured once.
- A timer has a 21-byte key and a 16-byte value. "CPU µs each" is the server's own, over all
  threads.
- The peers build the same CloudEvents body and sign it the same way. BullMQ has one worker process
  with a concurrency of 100, undici, `removeOnComplete` and `appendfsync everysec`, so unlike knell
  it may lose a second of writes. The listeners subscribe to `expired`, with ioredis and undici, or
  phpredis and curl.
- The peers and the watched server run on Valkey if it is among the versions below, else on Redis.
  `make bench` takes Valkey from conda-forge when `micromamba` is installed. It needs Node.js 20.
"""


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def cell(samples):
    if not samples:
        return ""
    least, greatest = number(min(samples)), number(max(samples))
    spread = f" ({least} to {greatest})" if len(samples) > 1 else ""
    return number(statistics.median(samples)) + spread


def target_row(target):
    peer = ratio = ""
    goal = target.get("goal")
    if "peer" in target:
        peer = f"{target['peer'].removeprefix('Limit: ')}: {number(target['peer_value'])}"
        ratio, goal = f"{number(target['ratio'])}×", f"≥ {number(target['times'])}×"
    value = f"{number(target['value'])} {target['unit']}"
    return [target["what"], value, peer, ratio, goal, "yes" if target["met"] else "**no**"]


def targets_table(targets):
    header = ["Work", "knell", "Beside", "Times as good", "Target", "Met"]
    return markdown_table(header, map(target_row, targets))


def figures_table(title, rows):
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [[name, *(cell(row.get(column)) for column in columns)] for name, row in rows.items()]
    return markdown_table([title, *columns], cells)


def case_section(name, case, result):
    title, method = inspect.getdoc(case).split("\n\n", 1)
    parts = [f"## {title}\n", method + "\n"]
    command = f"`make bench CASES={name}`"
    if not result:
        return "\n".join([*parts, f"Not measured yet: {command}.\n"])
    parts += [figures_table(*table) for table in result["tables"].items()]
    failure = " **It failed, so these figures are incomplete.**" if result.get("failed") else ""
    return "\n".join([*parts, f"{command}, at commit {result['commit']}.{failure}\n"])


def reasons(cases, results):
    """A case's WHY_MISSED is keyed by how the names of its targets start."""
    lines = []
    for name, result in results.items():
        missed = [target["what"] for target in result["targets"] if not target["met"]]
        for start, reason in getattr(cases[name], "WHY_MISSED", {}).items():
            if any(what.startswith(start) for what in missed):
                item = f"- **{start}.** {' '.join(reason.split())}"
                lines.append(textwrap.fill(item, 100, subsequent_indent="  ") + "\n")
    return ["### Why some are missed\n\n" + "".join(lines)] if lines else []


def summary(targets):
    missed = sum(not target["met"] for target in targets)
    return (
        f"## Targets\n\n{len(targets) - missed} of {len(targets)} are met. "
        "A ratio below 1× is a loss.\n\n"
        f"{targets_table(targets)}\n![The ratios of the table above, as bars]({CHART_FILE})\n"
    )


def machines(results):
    names_by_machine = {}
    for name, result in results.items():
        names_by_machine.setdefault(result["machine"], []).append(name)
    several = len(names_by_machine) > 1
    return "## Hardware and versions\n" + "".join(
        f"\n{'For ' + ', '.join(names) + ': ' if several else ''}{machine}\n"
        for machine, names in names_by_machine.items()
    )


def write(folder, cases, results):
    results = {name: results[name] for name in cases if name in results}
    targets = [target for result in results.values() for target in result["targets"]]
    parts = [HEAD, METHOD]
    if results:
        parts = [HEAD, summary(targets), *reasons(cases, results), METHOD, machines(results)]
        (folder / RESULTS_FILE).parent.mkdir(parents=True, exist_ok=True)
        lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in results.items())
        (folder / RESULTS_FILE).write_text("{\n" + ",\n".join(lines) + "\n}\n")
        (folder / CHART_FILE).write_text(chart.draw([t for t in targets if "peer" in t]))
    parts += [case_section(name, case, results.get(name)) for name, case in cases.items()]
    (folder / "performance.md").write_text("\n".join(parts))
