"""The `auto` method."""

from collections.abc import Sequence

import numpy as np

from cellcut.fitting.blocks import rank_in_class
from cellcut.fitting.candidates import table_candidates
from cellcut.fitting.selection import Selection, cuts_by_column
from cellcut.fitting.table import Found, Ints, Report, Table, codes_of
from cellcut.fitting.tree import class_scores, cross_predict


def stretches(y: Ints, count: int) -> Ints:
    return np.asarray(rank_in_class(y) * count // np.bincount(y)[y])


def auto(table: Table, report: Report, *, max_bins: int | None = None) -> Found:
    return choose(table, report, max_bins, [()] * table.X.shape[1], 32)


def choose(
    table: Table, report: Report, max_bins: int | None, fixed: Sequence[Sequence[float]], most: int
) -> Found:
    signals = table_candidates(table, bitmap=True)
    weights = np.maximum(np.bincount(table.y, minlength=table.classes), 1) ** -0.5
    selection = Selection(signals, table.y, ratio=False, max_bins=max_bins, class_weights=weights)
    trace = [selection.entropy()]
    while len(selection.chosen) < most and (cut := selection.best(selection.gains())):
        selection.take(cut)
        trace.append(selection.entropy())
    folds = stretches(table.y, 3)
    sizes = sorted({len(selection.chosen) * k // 4 for k in range(5)})
    scores = []
    for size in sizes:
        cuts = [sorted({*a, *b}) for a, b in zip(fixed, cuts_by_column(signals, selection.chosen[:size]))]
        trial = cross_predict(codes_of(table.X, cuts), table.y, folds, table.classes)
        scores.append(class_scores(table.y, trial.predicted, table.classes).mean())
    size = next(size for size, score in zip(sizes, scores) if score >= max(scores) - 0.01)
    return Found(
        cuts_by_column(signals, selection.chosen[:size]),
        sum(map(len, signals)),
        {"entropy": trace[: size + 1]},
    )
