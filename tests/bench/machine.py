"""What the figures were measured on, and what a process has used."""

import json
import os
import re
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.run import WORK
from bench.servers import server_binaries
from harness.knell import ROOT


def _output(*command):
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    return (result.stdout or result.stderr).strip()


def _version(*command):
    return re.search(r"\d+\.\d+(\.\d+)?", _output(*command))[0]


def _package_version(name):
    return json.loads((WORK / "node_modules" / name / "package.json").read_text())["version"]


def commit():
    described = _output("git", "rev-parse", "--short", "HEAD")
    return described if re.fullmatch(r"[0-9a-f]+", described) else "unknown"


def cores():
    return len(os.sched_getaffinity(0))


def describe():
    processor = re.search(r"Model name:\s*(.*)", _output("lscpu"))[1]
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 2**30
    file_system = _output("findmnt", "--noheadings", "--output", "FSTYPE", "--target", WORK)
    virtual = ", virtual" if "Hypervisor vendor" in _output("lscpu") else ""
    versions = {name: _version(path, "--version") for name, path in server_binaries().items()} | {
        "BullMQ": _package_version("bullmq"),
        "undici": _package_version("undici"),
        "Node.js": _version("node", "--version"),
        "PHP": _version("php", "--version"),
        "nginx": _version("nginx", "-v"),
        "libcurl": _version("pkg-config", "--modversion", "libcurl"),
        "librdkafka": _version("pkg-config", "--modversion", "rdkafka"),
    }
    return (
        f"{cores()} cores ({processor}{virtual}), {memory_gib:.0f} GiB, "
        f"{file_system}, Linux {_version('uname', '-r')}. "
        + ", ".join(f"{name} {version}" for name, version in versions.items())
        + "."
    )


def resident_bytes(server, field="VmRSS"):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024


def run_timed(*command, copies=1):
    """Runs copies of a program at once. Returns the first's output, and the CPU seconds of all."""

    def used_s():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before_s = used_s()
    with ThreadPoolExecutor(copies) as pool:
        outputs = list(pool.map(subprocess.check_output, [list(map(str, command))] * copies))
    return outputs[0], used_s() - before_s


def cpu_s(server):
    """Of the threads that are alive, to the nanosecond."""
    tasks = Path(f"/proc/{server.process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9
