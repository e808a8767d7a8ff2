"""Fills a real disk under each thing that catalift writes. `python -m tests.faults.full_disk FOLDER` runs it.

The folder is on a file system of its own, of a few megabytes: `mount -t tmpfs -o size=8m tmpfs FOLDER`.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from tests.faults.rounds import COMMANDS, check_converges, check_truthful, prepare
from tests.support import Estate, catalift, contents

PAGE = 4096
LARGEST = 64 << 20
CODE = 'spark.table("db.a")\n' * 400


@contextmanager
def filled(disk, pages):
    """Leaves that many pages free."""
    with tempfile.TemporaryFile(dir=disk) as ballast:
        os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(disk).free - pages * PAGE)
        yield


def run_full(disk, pages, *arguments):
    """Returns how it ended: well, or with status 2 and a short message that names the cause."""
    with filled(disk, pages):
        ended = subprocess.run([sys.executable, "-m", "catalift", *arguments], capture_output=True, text=True)
    if ended.returncode == 0:
        return "had room"
    is_told = len(ended.stderr.splitlines()) <= 2 and re.search("space|full", ended.stderr)
    assert (ended.returncode, bool(is_told)) == (2, True), f"{ended.returncode}\n{ended.stdout}{ended.stderr}"
    return "stopped, then converged"


def migrating(estate, disk, pages, phase):
    rows = prepare(estate, phase)
    source = contents(estate.root / "lake")
    flags = ["--state", estate.state] if phase == "rollback" else estate.flags()
    ending = run_full(disk, pages, COMMANDS[phase], *flags, "--yes")
    check_truthful(estate, rows)
    if phase != "rollback":
        check_converges(estate, rows)
    assert estate.migration().rollback().ok
    assert (contents(estate.target), contents(estate.root / "lake")) == ({}, source)
    return ending


def reporting(estate, disk, pages, name):
    prepare(estate, "rollback")
    command = "report", "--state", estate.state, "--output", estate.output / name
    assert catalift(*command).code == 0
    before = contents(estate.output)
    ending = run_full(disk, pages, *command)
    after = contents(estate.output)
    assert after.keys() == before.keys()
    assert name == "csv" or ending == "had room" or after == before
    assert catalift(*command).code == 0
    return ending


def fixing(estate, disk, pages, _):
    prepare(estate, "rollback")
    paths = [estate.output / f"{number}.py" for number in range(8)]
    for path in paths:
        path.write_text(CODE)
    command, fixed = ("lint", estate.output, "--fix", "--state", estate.state), CODE.replace("db.", "main.db.")
    ending = run_full(disk, pages, *command)
    assert {path.read_text() for path in estate.output.iterdir()} <= {CODE, fixed}
    assert catalift(*command).code == 0
    assert [path.read_text() for path in estate.output.iterdir()] == [fixed] * len(paths)
    return ending


def main(disk):
    assert shutil.disk_usage(disk).total <= LARGEST, f"{disk} is on too large a disk to fill"
    cases = [(migrating, phase, under) for phase in COMMANDS for under in ("target", "state")]
    cases += [(reporting, name, under) for name in ("report.html", "report.xlsx") for under in ("output", "state")]
    cases += [(fixing, "lint --fix", under) for under in ("output", "state")]
    counts = Counter()
    for play, what, under in cases:
        for pages in (0, 7, 30, 90, 200) if under == "state" else (0, 1, 3, 6, 11):
            with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory(dir=disk) as small:
                estate = Estate(Path(root).resolve())
                estate.output = estate.root / "output"
                setattr(estate, under, Path(small, under))
                estate.output.mkdir()
                try:
                    counts[what, under, play(estate, disk, pages, what)] += 1
                except Exception:
                    counts[what, under, "FAILED"] += 1
                    print(f"{what}, {pages} pages free under the {under}:", traceback.format_exc(), flush=True)
    for key, number in sorted(counts.items()):
        print(f"{number:4}", *key)
    return any("FAILED" in key for key in counts)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
