"""The information gain of every candidate of every signal, kept current while cuts refine the partition.

Invariants:

- The slots of all signals share one axis, and a candidate has the number of the slot just under it.
- `_steps[s]` is the change in gain as the rows of slot s pass from above a cut to below it. Each signal's
  steps sum to zero, so one running sum gives all gains.
- Blocks add to the steps independently. A cut therefore costs only the blocks that it divides, and a pure
  block, which adds nothing, is forgotten.
- A signal's first cut also sets its missing readings apart. That is no part of the cut's gain, because
  the missing code is free.
"""

import math
from collections.abc import Sequence

import numpy as np

from cellcut.fitting.blocks import impurity, mixed_rows, renumber, split, xlogx
from cellcut.fitting.candidates import Candidates
from cellcut.fitting.table import Floats, Ints

BATCH = 1 << 16  # readings sorted at a time, so that the work stays in the processor's cache


class Gains:
    def __init__(self, signals: Sequence[Candidates], y: Ints, class_weights: Floats | None = None) -> None:
        self.offsets = np.cumsum([0, *(signal.missing + 1 for signal in signals)])
        self._slots = np.stack([signal.slots for signal in signals])
        self._slots += self.offsets[:-1, None].astype(np.int32)
        self._gappy = (self._slots.max(axis=1) == self.offsets[1:] - 1).nonzero()[0].tolist()
        self._y = y
        self._weights = class_weights
        self._table = xlogx(np.arange(len(y) + 1))
        self.total = float(len(y) if class_weights is None else class_weights[y].sum())
        self._steps = np.zeros(self.offsets[-1])
        self._blocks: Ints = np.zeros(len(y), np.intp)
        self._rows = mixed_rows(self._blocks, y)
        self._blocks = self._blocks[self._rows]
        self._pending = [(self._rows, self._blocks, 1.0)]

    def entropy(self) -> float:
        y = self._y[self._rows]
        return impurity(self._blocks, y, None if self._weights is None else self._weights[y]) / self.total

    def shares_below(self) -> Floats:
        weights = None if self._weights is None else self._weights[self._y]
        shares = np.empty(len(self._steps))
        for slots, start, end in zip(self._slots, self.offsets, self.offsets[1:]):
            shares[start:end] = np.bincount(slots - start, weights, end - start).cumsum() / self.total
        return shares

    def current(self) -> Floats:
        """By slot, the gain in bits a row of a cut just above it."""
        if self._pending:
            rows = np.concatenate([rows for rows, _, _ in self._pending])
            if len(rows):
                first, *rest = (blocks for _, blocks, _ in self._pending)
                blocks = np.concatenate([first, *(later + first.max() + 1 for later in rest)])
                signs = np.concatenate([np.full(len(rows), sign) for rows, _, sign in self._pending])
                self._add(rows, renumber(blocks), signs / self.total)
            self._pending = []
        return self._steps.cumsum()

    def evidence(self, column: int, slot: int) -> tuple[float, int]:
        """The G statistic of a cut, with rows unweighted, and its degrees of freedom."""
        slots = self._slots[column].take(self._rows)
        above = slots > slot
        present = slots != self.offsets[column + 1] - 1
        sides = np.bincount(self._blocks * 2 + above, present, 2 * len(slots) + 2).reshape(-1, 2)
        rows = (present & (sides.prod(axis=1) > 0)[self._blocks]).nonzero()[0]
        blocks, y = renumber(self._blocks[rows]), self._y[self._rows[rows]]
        bits = impurity(blocks, y) - impurity(blocks * 2 + above[rows], y)
        return bits * math.log(4), int(split(blocks, y).max(initial=0) - blocks.max(initial=0))

    def cut(self, column: int, slot: int) -> None:
        if self._pending:
            self.current()
        slots = self._slots[column].take(self._rows)
        halves = self._blocks * 3 + (slots > slot)
        if column in self._gappy:
            halves += slots == self.offsets[column + 1] - 1
        sizes = np.bincount(halves)
        divided = (sizes[halves] != np.bincount(self._blocks)[self._blocks]).nonzero()[0]
        before = self._rows[divided], self._blocks[divided], -1.0
        mixed = mixed_rows(halves, self._y[self._rows])
        fresh = np.zeros(len(halves), bool)
        fresh[divided] = True
        self._rows, self._blocks = self._rows[mixed], renumber(halves[mixed])
        new = fresh[mixed].nonzero()[0]
        if len(divided) + len(new) >= len(self._rows):
            self._steps[:] = 0
            self._pending = [(self._rows, self._blocks, 1.0)]
        elif len(divided):
            self._pending = [before, (self._rows[new], self._blocks[new], 1.0)]

    def _add(self, rows: Ints, blocks: Ints, scales: Floats) -> None:
        """Add the steps of these blocks, each times the scale that its rows have."""
        y = self._y[rows]
        sweeps = self._sweeps(blocks, y, scales)
        width = max(1, BATCH // len(rows))
        for first in range(0, len(self._slots), width):
            slots = self._slots[first : first + width].take(rows, axis=1)
            start, end = self.offsets[first], self.offsets[first + len(slots)]
            steps = self._steps[start:end]
            if start:
                slots -= int(start)
            for column in self._gappy:
                if first <= column < first + width:
                    own = slots[column - first]
                    present = own != self.offsets[column + 1] - 1 - start
                    if not present.all():
                        if present.any():
                            for sweep in self._sweeps(renumber(blocks[present]), y[present], scales[present]):
                                sweep.add(own[None, present], steps)
                        own[:] = own[0]  # rows that share a slot add nothing
            for sweep in sweeps:
                sweep.add(slots, steps)

    def _sweeps(self, blocks: Ints, y: Ints, scales: Floats) -> "tuple[_Sweep, _Sweep]":
        """Gain is what a cut takes from xlogx of the block sizes, less the same for their classes."""
        cells = split(blocks, y)
        if self._weights is None:
            return _Sweep(blocks, -scales, self._table), _Sweep(cells, scales, self._table)
        by_class = _Sweep(cells, scales * self._weights[y], self._table)
        return _WeightedSweep(blocks, -scales, y, self._weights), by_class


class _Sweep:
    """How xlogx(rows below) + xlogx(rows above) changes in each group as a cut moves up.

    Sorted by group and then slot, the k-th row of a group is at the same place for every signal, so one
    array of changes serves them all.
    """

    def __init__(self, groups: Ints, scales: Floats, table: Floats) -> None:
        self._lay_out(groups, scales)
        below = np.arange(len(groups)) - self._starts.repeat(self._sizes)
        above = self._sizes.repeat(self._sizes) - below
        self._changes = (table[below + 1] - table[below] + table[above - 1] - table[above]) * self._scales

    def _lay_out(self, groups: Ints, scales: Floats) -> None:
        self._groups = groups
        self._sizes = np.bincount(groups)
        self._starts = self._sizes.cumsum() - self._sizes
        by_group = np.empty(len(self._sizes))
        by_group[groups] = scales
        self._scales = by_group.repeat(self._sizes)

    def _sorted(self, keys: Ints, span: int) -> Ints:
        bits = span.bit_length()
        kind = np.int32 if len(self._sizes) << bits < 2**31 else np.int64
        ordered: Ints = keys + (self._groups << bits).astype(kind)
        ordered.sort(axis=1)
        ordered &= (1 << bits) - 1
        return ordered

    def add(self, slots: Ints, steps: Floats) -> None:
        changes = np.empty(slots.shape)
        changes[:] = self._changes
        steps += np.bincount(self._sorted(slots, len(steps)).ravel(), changes.ravel(), len(steps))


class _WeightedSweep(_Sweep):
    """The same for groups whose rows weigh by class. The class rides in the low bits of the sort key."""

    def __init__(self, groups: Ints, scales: Floats, y: Ints, weights: Floats) -> None:
        self._lay_out(groups, scales)
        self._y = y.astype(np.int32)
        self._weights = weights
        totals = np.bincount(groups, weights[y])
        self._earlier = (totals.cumsum() - totals).repeat(self._sizes)
        self._totals = totals.repeat(self._sizes)
        self._whole = xlogx(totals)

    def add(self, slots: Ints, steps: Floats) -> None:
        bits = (len(self._weights) - 1).bit_length()
        span = len(steps) << bits
        keys = self._sorted(((slots if span < 2**31 else slots.astype(np.int64)) << bits) + self._y, span)
        below = self._weights.take(keys & ((1 << bits) - 1)).cumsum(axis=1)
        below -= self._earlier
        levels = xlogx(below)
        levels += xlogx(np.subtract(self._totals, below, out=below))
        changes = below
        np.subtract(levels[:, 1:], levels[:, :-1], out=changes[:, 1:])
        changes[:, self._starts] = levels[:, self._starts] - self._whole
        changes *= self._scales
        steps += np.bincount((keys >> bits).ravel(), changes.ravel(), len(steps))
