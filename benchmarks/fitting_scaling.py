"""Time and memory of each fitting method on large tables, as Markdown.

    python benchmarks/fitting_scaling.py [--shrink N] [--methods auto,caim]

Each fit runs in a process of its own. Memory is that process's peak above what it held before the fit.
"""

import argparse
import multiprocessing
import time

import numpy as np

from cellcut.fitting import METHODS, fit
from common import megabytes, print_table

PER_SIGNAL = "gain-ratio/per-signal"
SHAPES = [(50_000, 10), (500_000, 10), (50_000, 130)]


def table(rows, columns, labels):
    """Continuous readings. Three classes follow four signals, with 1% of labels redrawn, or are all noise."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    y = np.where(X[:, 0] + X[:, 1] > 1.5, 1, np.where((X[:, 2] > 1) & (X[:, 3] < 0), 2, 0))
    redrawn = random.random(rows) < (1 if labels == "noise" else 0.01)
    return X, np.where(redrawn, random.integers(0, 3, rows), y)


def measure(name, rows, columns, labels):
    X, y = table(rows, columns, labels)
    method, _, scope = name.partition("/")
    before, start = megabytes("/proc/self/status", "VmRSS"), time.process_time()
    model = fit(X, y, method, scope=scope or None, progress=lambda _: None)
    seconds, memory = time.process_time() - start, megabytes("/proc/self/status") - before
    return seconds, memory, sum(len(signal.learned) for signal in model.signals)


def lines(names, shapes):
    sizes = (f"{rows:,} x {columns}" for rows, columns in shapes)
    yield "method", "labels", *sizes, "time, 10x rows", "memory, 10x rows"
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in names:
            for labels in ("signal", "noise"):
                small, large, _ = results = [pool.apply(measure, (name, *shape, labels)) for shape in shapes]
                cells = (f"{seconds:.2f} / {mb:.0f} / {cuts:,}" for seconds, mb, cuts in results)
                yield name, labels, *cells, f"{large[0] / small[0]:.1f}x", f"{large[1] / small[1]:.1f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shrink", type=int, default=1, help="divide the rows by this, for a quick look")
    parser.add_argument("--methods", default=",".join([*METHODS, PER_SIGNAL]))
    arguments = parser.parse_args()
    shapes = [(rows // arguments.shrink, columns) for rows, columns in SHAPES]
    print_table("CPU seconds / MB / cuts", lines(arguments.methods.split(","), shapes))


if __name__ == "__main__":
    main()
