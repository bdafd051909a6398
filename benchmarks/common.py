"""What the benchmarks share."""

import contextlib
import os
import tempfile
import time
from pathlib import Path

from harness.processes import proc_figure
from harness.site import Site


def data_folder():
    if not Path(folder := os.environ.get("CELLCUT_DATA") or os.devnull).is_dir():
        raise SystemExit("set CELLCUT_DATA to the folder of the public data sets (see docs/benchmarks.md)")
    return Path(folder)


@contextlib.contextmanager
def temporary_site():
    """In /var/tmp, because /tmp is often in memory, where a commit costs nothing."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Site(Path(folder)) as site:
        yield site


def cpu_seconds(program):
    """Of all its threads, user and system, to the nanosecond."""
    threads = Path(f"/proc/{program.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def settled_cpu(program):
    """`cpu_seconds`, once nothing is left to read, publish or hear acknowledged."""
    before = -1
    while (now := cpu_seconds(program)) - before > 0.002:
        before = now
        time.sleep(0.3)
    return now


def megabytes(status_file, key="VmHWM"):
    return proc_figure(status_file, key) / 1024


def print_table(title, lines):
    """As Markdown, a line at a time. The first line is the header."""
    print(f"\n{title}\n")
    for number, cells in enumerate(lines):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        if not number:
            print("|---" * len(cells) + "|")
