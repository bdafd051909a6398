"""Optional steps before a fit. None of them touches the live stream, or the units of the cuts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cellcut.errors import InputError
from cellcut.fitting.blocks import information_gain, rank_in_class
from cellcut.fitting.table import Floats, Ints, Mask, Table, as_floats, codes_of
from cellcut.fitting.unsupervised import quantile_cuts

NEIGHBOURS = 2  # on each side of a gap
RANKING_BINS = 10


def filled(X: Floats, longest: int) -> Floats:
    """X with each gap of at most `longest` rows filled by Lagrange interpolation.

    The polynomial passes through up to two readings on each side. It never reaches across another gap, and
    a gap at either end of the table stays.
    """
    result = X.copy()
    for values, column in zip(X.T, result.T):
        present = np.isfinite(values)
        known = np.flatnonzero(present)
        lengths = np.diff(known) - 1
        for at in np.flatnonzero((lengths > 0) & (lengths <= longest)):
            before, after = known[at], known[at + 1]
            around = known[max(0, at + 1 - NEIGHBOURS) : at + 1 + NEIGHBOURS]
            nodes = around[(around > before - NEIGHBOURS) & (around < after + NEIGHBOURS)]
            column[before + 1 : after] = _lagrange(nodes, values[nodes], np.arange(before + 1, after))
    return result


def _lagrange(nodes: Ints, values: Floats, rows: Ints) -> Floats:
    # Relative to one reading, so that a steady signal is filled with exactly its own value.
    total = np.full(len(rows), values[0])
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows stays missing
        for node, value in zip(nodes, values):
            others = nodes[nodes != node]
            total += (value - values[0]) * ((rows[:, None] - others) / (node - others)).prod(axis=1)
    return total


def classed(y: Any, bins: int | Sequence[float]) -> tuple[Floats, Floats, list[float]]:
    """A continuous target, its class numbers, and the edges between them: given, or of equal counts."""
    target = as_floats(y, "y, with `target_bins`,")
    if target.ndim != 1:
        raise InputError(f"y must hold one value for each row, but its shape is {target.shape}")
    edges = list(quantile_cuts(target, bins) if isinstance(bins, int) else map(float, bins))
    return target, np.where(np.isfinite(target), codes_of(target, edges), np.nan), edges


def training_rows(table: Table, share: float) -> Mask:
    """A random `share` of each class, at least one row of it, and the same rows in any row order."""
    order = np.random.default_rng(0).permutation(np.lexsort([*table.X.T, table.y]))
    quotas = np.maximum(1, np.round(np.bincount(table.y) * share))
    chosen = np.zeros(len(order), bool)
    chosen[order] = rank_in_class(table.y[order]) < quotas[table.y[order]]
    return chosen


def best_columns(table: Table, count: int) -> list[int]:
    """The `count` columns whose deciles say most about the class, in their own order."""
    gains = [
        information_gain(codes_of(values, quantile_cuts(values, RANKING_BINS)), table.y)
        for values in table.X.T
    ]
    return sorted(np.argsort(-np.round(gains, 12), kind="stable")[:count].tolist())


def scales(X: Floats) -> dict[str, list[float]]:
    """Each column's mean and standard deviation.

    Every method sees only the order of the readings, which standardizing keeps. So the cuts are found in
    the signals' own units, free of rounding, and (cut - mean) / deviation gives them in standard units.
    """
    means, deviations = [], []
    for values in X.T:
        values = values[np.isfinite(values)]
        size = float(np.abs(values).max(initial=0))
        means.append(float((values / size).mean()) * size if size else 0.0)
        deviations.append(float((values / size).std()) * size if size else 0.0)
    return {"mean": means, "deviation": deviations}
