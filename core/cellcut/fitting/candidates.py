"""Where a signal may be cut: between all neighbouring values, or only where the bitmap CCM allows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cellcut.fitting.table import MAX_CLASSES, Floats, Ints, Mask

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

    def in_order(self, y: Ints) -> tuple[Ints, Ints]:
        """The rows' classes by ascending slot, and where each slot starts, the missing slot last."""
        keys = np.sort(self.slots.astype(np.int64) * MAX_CLASSES + y)
        sizes = np.bincount(keys // MAX_CLASSES, minlength=self.missing)[: self.missing]
        return keys % MAX_CLASSES, np.append(0, sizes.cumsum())

    def cut(self, number: int) -> float:
        return midpoint(float(self.lower[number]), float(self.upper[number]))

    def cuts(self, chosen: Iterable[int]) -> list[float]:
        return [self.cut(number) for number in sorted(chosen)]


def midpoint(low: float, high: float) -> float:
    """The middle without rounding noise. Always low < cut <= high, because a reading on a cut goes up."""
    middle = low / 2 + high / 2
    for digits in (10, 15):
        tidy = float(f"{middle:.{digits}g}")
        if low < tidy <= high and abs(tidy - middle) <= (high / 2 - low / 2) * 1e-6:
            return tidy
    return middle if low < middle <= high else high


def find_candidates(values: Floats, y: Ints | None = None, given: Sequence[float] = ()) -> Candidates:
    """All midpoints; with classes `y`, only those outside the runs of one class or at a `given` cut."""
    values = np.ascontiguousarray(values)
    present = np.isfinite(values)
    order = _ascending(values) if present.all() else np.flatnonzero(present)[_ascending(values[present])]
    ordered = values[order]
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if y is not None and len(starts):
        wanted = _mixed_neighbours(y[order], starts)
        if len(given):
            wanted |= np.isin(starts, ordered.searchsorted(given))
        starts = starts[wanted]
    slots = np.full(len(values), len(starts) + 1, np.int32)
    sizes = np.diff(starts, prepend=0, append=len(order))
    slots[order] = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return Candidates(ordered[starts - 1], ordered[starts], slots)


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
