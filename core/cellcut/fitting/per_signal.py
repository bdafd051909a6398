"""The selection of `selection.py` for one signal alone, in time that stays near n log n.

Alone, a signal can need a cut for every few rows, and scoring all candidates in each round would be
quadratic. But its blocks are intervals, so a cut changes only the gains in the interval that it divides.

Each interval waits in `_offers` with its best candidate among those at or over the mean gain. The mean
moves. If it rises past an offer, that is noticed when the offer reaches the top. An interval that held a
better ratio back also waits in `_reserves`, and offers again once the mean has fallen to that gain.
"""

from heapq import heappop, heappush

import numpy as np

from cellcut.fitting.blocks import rank_in_class, xlogx
from cellcut.fitting.candidates import Candidates
from cellcut.fitting.selection import first_best, split_information
from cellcut.fitting.table import TIE, Ints


def select_alone(
    signal: Candidates, y: Ints, *, ratio: bool, h_stop: float = 0.0, max_bins: int | None = None
) -> list[int]:
    """The numbers of the chosen candidates, in the order chosen."""
    intervals = _Intervals(signal, y, ratio)
    chosen: list[int] = []
    while len(chosen) + 1 != max_bins and intervals.entropy >= h_stop:
        if (number := intervals.take_best()) is None:
            break
        chosen.append(number)
    return chosen


class _Intervals:
    """An interval is known by its first candidate, and holds the candidates first..stop-1."""

    def __init__(self, signal: Candidates, y: Ints, ratio: bool) -> None:
        self._y, self._edges = signal.in_order(y)
        self._ranks = rank_in_class(self._y)
        self._table = xlogx(np.arange(len(y) + 1)) / len(y)
        self._rises = np.diff(self._table)
        self._ratio = ratio
        below = self._edges[1:-1]
        self._per_split = 1 / split_information(below / len(y)) if ratio else np.ones(len(below))
        self._gains = np.zeros(len(signal))
        self._sum, self._left = 0.0, len(signal)
        self._stops = [0] * (len(signal) + 1)
        self._versions = [0] * (len(signal) + 1)
        self._offers: list[tuple[int, int, int, int]] = []
        self._reserves: list[tuple[float, int, int]] = []
        self.entropy = self._impurity(self._y)
        present = self._edges[-1]
        self._missing_gain = (
            self.entropy - self._impurity(self._y[:present]) - self._impurity(self._y[present:])
        )
        if self._score(0, len(signal)):
            self._offer(0)

    def take_best(self) -> int | None:
        floor = self._floor()
        while self._reserves and -self._reserves[0][0] >= floor:
            _, first, version = heappop(self._reserves)
            if version == self._versions[first]:
                self._offer(first)
        while self._offers:
            _, number, first, version = heappop(self._offers)
            if version == self._versions[first]:
                if self._gains[number] >= floor:
                    self._divide(first, number)
                    return number
                self._offer(first)
        return None

    def _floor(self) -> float:
        return max(self._sum / self._left - TIE, TIE) if self._ratio and self._left else TIE

    def _impurity(self, y: Ints) -> float:
        return float(self._table[len(y)] - self._table[np.bincount(y)].sum())

    def _divide(self, first: int, number: int) -> None:
        stop = self._stops[first]
        self.entropy = max(0.0, self.entropy - float(self._gains[number]) - self._missing_gain)
        self._missing_gain = 0.0
        self._sum -= float(self._gains[first:stop].sum())
        self._left -= 1
        self._versions[first] += 1
        for start in [
            start for start, end in ((first, number), (number + 1, stop)) if self._score(start, end)
        ]:
            self._offer(start)

    def _score(self, first: int, stop: int) -> bool:
        """Compute an interval's gains, and say whether it has any candidates."""
        if first == stop:
            return False
        self._stops[first] = stop
        low, high = self._edges[first], self._edges[stop + 1]
        y, ranks = self._y[low:high], self._ranks[low:high]
        sizes = np.bincount(y)
        last = np.empty_like(sizes)
        last[y] = ranks
        later = last[y] - ranks  # rows of the same class that are still to come
        steps = self._rises[sizes[y] - 1 - later] - self._rises[later]
        whole = self._rises[: high - low]
        steps += whole[::-1] - whole
        gains = self._gains[first:stop] = steps.cumsum()[self._edges[first + 1 : stop + 1] - (low + 1)]
        self._sum += float(gains.sum())
        return True

    def _offer(self, first: int) -> None:
        self._versions[first] = version = self._versions[first] + 1
        span = slice(first, self._stops[first])
        gains = self._gains[span]
        scores = gains * self._per_split[span]
        floor, best = self._floor(), first_best(scores)
        if gains[best] < floor:
            allowed = scores * (gains >= floor)
            best = first_best(allowed)
            reserve = float(gains[(gains < floor) & (scores >= allowed[best] - TIE)].max())
            if reserve >= TIE:
                heappush(self._reserves, (-reserve, first, version))
        if gains[best] >= floor:
            heappush(self._offers, (-round(float(scores[best]) / TIE), first + best, first, version))
