"""Times whole processes, and prints the results as Markdown."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CATALIFT = str(Path(sys.executable).with_name("catalift"))

# A child's peak memory starts at its parent's, so a small process in between does the launching.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str


def run(*command, ok=(0,), env=None):
    """Runs a command to its end. An exit status outside ``ok`` stops the benchmark."""
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, report.name, *map(str, command)],
            capture_output=True,
            text=True,
            # An installed program has its bytecode, and is not compiled at each start.
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (env or {}),
        )
        if done.returncode not in ok:
            raise SystemExit(f"{command} ended with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        seconds, cpu, peak = map(float, report.read().split())
    return Timing(seconds, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10), done.stdout)


def median(timings):
    """The run in the middle, by time."""
    ordered = sorted(timings, key=lambda timing: timing.seconds)
    return ordered[len(ordered) // 2]


def seconds_of(work):
    """Times a call in this process, for a peer that is already warm."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def print_table(header, rows):
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
