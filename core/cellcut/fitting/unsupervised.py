"""Cuts for a signal that has no labels yet."""

from typing import Any

import numpy as np

from cellcut.errors import InputError
from cellcut.fitting.candidates import midpoint
from cellcut.fitting.table import as_floats

SLACK = 0.1  # how far a cut may move for a shorter decimal, as a share of one bin's rows


def quantile_cuts(column: Any, bins: int = 5) -> tuple[float, ...]:
    """Short decimals that divide the readings into at most `bins` bins of about equal count, none empty."""
    if not isinstance(bins, int | np.integer) or bins < 1:
        raise InputError(f"`bins` must be a whole number of at least 1, not {bins!r}")
    values = as_floats(column, "the column").ravel()
    values = np.sort(values[np.isfinite(values)])
    starts = np.flatnonzero(values[1:] != values[:-1]) + 1
    if not len(starts):
        return ()
    bins = min(int(bins), len(values))
    slack = int(SLACK * len(values) / bins)
    cuts: dict[int, float] = {}
    for step in range(1, bins):
        start = int(starts[np.abs(starts - step * len(values) / bins).argmin()])
        low, high = values[max(0, start - 1 - slack)], values[min(len(values) - 1, start + slack)]
        cut = _shortest(midpoint(float(values[start - 1]), float(values[start])), float(low), float(high))
        cuts.setdefault(int(values.searchsorted(cut)), cut)
    return tuple(sorted(cuts.values()))


def _shortest(cut: float, low: float, high: float) -> float:
    """`cut` rounded to the fewest digits that keep it above `low` and at or under `high`."""
    rounded = (float(f"{cut:.{digits}g}") for digits in range(1, 17))
    return next((short for short in rounded if low < short <= high), cut)
