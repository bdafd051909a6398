"""Where a signal may be cut: between all neighbouring values, or only where the bitmap CCM allows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cellcut.fitting.table import Floats, Ints, Mask, Table

WORD = 64


@dataclass(frozen=True)
class Candidates:
    """One signal's candidates, ascending. Candidate j lies between `lower[j]` and `upper[j]`.

    A row's slot is the number of candidates under its reading, so candidate j has slots 0..j below it.
    """

    lower: Floats
    upper: Floats
    slots: Ints

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def missing(self) -> int:
        """The slot of rows with no reading, which is above all others."""
        return len(self) + 1

    def cuts(self, chosen: Iterable[int]) -> list[float]:
        picked = sorted(chosen)
        return list(map(midpoint, self.lower[picked].tolist(), self.upper[picked].tolist()))


def midpoint(low: float, high: float) -> float:
    """The middle without rounding noise. Always low < cut <= high, because a reading on a cut goes up."""
    middle = low / 2 + high / 2
    for digits in (10, 15):
        tidy = float(f"{middle:.{digits}g}")
        if low < tidy <= high and abs(tidy - middle) <= (high / 2 - low / 2) * 1e-6:
            return tidy
    return middle if low < middle <= high else high


def find_candidates(values: Floats, y: Ints | None = None) -> Candidates:
    """All midpoints; with classes `y`, only those that do not lie within a run of one class."""
    values = np.ascontiguousarray(values)
    present = np.isfinite(values)
    order = _ascending(values) if present.all() else np.flatnonzero(present)[_ascending(values[present])]
    ordered = values[order]
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if y is not None and len(starts):
        starts = starts[_mixed_neighbours(y[order], starts)]
    slots = np.full(len(values), len(starts) + 1, np.int32)
    sizes = np.diff(starts, prepend=0, append=len(order))
    slots[order] = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return Candidates(ordered[starts - 1], ordered[starts], slots)


def table_candidates(table: Table, *, bitmap: bool) -> list[Candidates]:
    return [find_candidates(values, table.y if bitmap else None) for values in table.X.T]


def _ascending(values: Floats) -> Ints:
    """Sensors report few distinct values, and 16-bit keys get numpy's radix sort."""
    if len(values) > 1000 and np.abs(values).max() < 2**15:
        short = values.astype(np.int16)
        if (short == values).all():
            return np.argsort(short, kind="stable")
    return np.argsort(values)


def _mixed_neighbours(y: Ints, starts: Ints) -> Mask:
    """The CCM test, popcount(r[i] | r[i+1]) > 1, with as many words for r as the classes need."""
    words = int(y.max()) // WORD + 1
    bits = np.zeros((words, words * WORD), np.uint64)
    for word in range(words):
        bits[word, word * WORD : (word + 1) * WORD] = np.uint64(1) << np.arange(WORD, dtype=np.uint64)
    bitmap = np.bitwise_or.reduceat(bits.take(y, axis=1), np.append(0, starts), axis=1)
    pairs = bitmap[:, 1:] | bitmap[:, :-1]
    several_in_a_word = (pairs & (pairs - np.uint64(1))).any(axis=0)
    return np.asarray(several_in_a_word | (np.count_nonzero(pairs, axis=0) > 1))
