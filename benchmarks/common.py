"""What the benchmarks share: where the public data is, and how results are printed."""

import os
from pathlib import Path


def data_folder():
    if not Path(folder := os.environ.get("CELLCUT_DATA") or "/dev/null").is_dir():
        raise SystemExit("set CELLCUT_DATA to the folder of the public data sets (see docs/benchmarks.md)")
    return Path(folder)


def print_table(title, lines):
    """As Markdown, a line at a time. The first line is the header."""
    print(f"\n{title}\n")
    for number, cells in enumerate(lines):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        if not number:
            print("|---" * len(cells) + "|")
