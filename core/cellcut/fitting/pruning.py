"""Rank chosen cuts by how much they are still needed, and centre those that stay."""

from collections.abc import Sequence

import numpy as np

from cellcut.fitting.blocks import mixed_rows, partition, representatives, totals, xlogx
from cellcut.fitting.candidates import midpoint
from cellcut.fitting.table import Cuts, Floats, Ints, Mask, Table, codes_of

CELLS = 1 << 20  # class counts merged at a time


def rank_backwards(
    above: Mask, columns: Sequence[int], given: Ints, y: Ints, weights: Floats
) -> list[tuple[int, float]]:
    """Cuts from most to least needed, each with the weighted impurity that dropping it adds.

    `above[c]` marks the rows above cut c, which belongs to `columns[c]`; a column's cuts are adjacent and
    ascending. `given` is a partition that stays whatever is dropped. The ranking is found backwards: drop
    the cut whose loss adds least, merge the blocks that it kept apart, and repeat.
    """
    blocks = partition([given, *above], len(y))
    sample = representatives(blocks)
    classes = int(y.max()) + 1
    mass = totals(blocks * classes + y, weights, len(sample) * classes).reshape(-1, classes)
    above = above[:, sample]
    # A block's key is a sum of random numbers, one for each cut that it lies above. So its neighbour across
    # a cut, the only block that it could merge with, is found by one subtraction and one bisection.
    random = np.random.default_rng(0).bit_generator
    marks = random.random_raw(len(above))
    keys = random.random_raw(int(given.max()) + 1)[given[sample]]
    for mark, side in zip(marks, above):
        keys += side * mark
    left = list(range(len(above)))
    ranking = []
    order = keys.argsort()
    while left:
        keys, mass, above = keys[order], mass[order], above[:, order]
        just_above = above[left]
        stacked = np.flatnonzero(np.diff(np.take(columns, left)) == 0)
        just_above[stacked] &= ~just_above[stacked + 1]
        cut, upper = just_above.nonzero()
        wanted = keys[upper] - marks[left][cut]
        lower = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        exists = (keys[lower] == wanted).nonzero()[0]
        cut, upper, lower = cut[exists], upper[exists], lower[exists]
        costs = np.bincount(cut, _merge_costs(mass, upper, lower), len(left)).round(9)
        least = int(costs.argmin())
        dropped = left.pop(least)
        ranking.append((dropped, float(costs[least])))
        upper, lower = upper[cut == least], lower[cut == least]
        mass[lower] += mass[upper]
        keys -= above[dropped] * marks[dropped]
        remaining = np.delete(np.arange(len(keys)), upper)
        order = remaining[keys[remaining].argsort()]
    return ranking[::-1]


def _merge_costs(mass: Floats, upper: Ints, lower: Ints) -> Floats:
    def cost(counts: Floats) -> Floats:
        ones = np.ones(counts.shape[1])
        return xlogx(counts @ ones) - xlogx(counts) @ ones

    apart = cost(mass)
    costs: Floats = -apart[upper] - apart[lower]
    step = CELLS // mass.shape[1]
    for start in range(0, len(upper), step):
        part = slice(start, start + step)
        costs[part] += cost(mass.take(upper[part], axis=0) + mass.take(lower[part], axis=0))
    return costs


def centred(table: Table, cuts: Cuts, given: Cuts) -> list[list[float]]:
    """Move each cut to the middle of the gap between the rows that it is there to separate.

    Selection puts a cut next to some reading, often one that other cuts have since dealt with. In the middle
    of the gap it has the same effect on these rows, and the widest margin for new ones. `given` cuts stay.
    """
    moved = [list(own) for own in cuts]
    codes = {
        column: codes_of(table.X[:, column], sorted([*own, *given[column]]))
        for column, own in enumerate(cuts)
        if own or given[column]
    }
    for column in (column for column in codes if cuts[column]):
        values, own = np.ascontiguousarray(table.X[:, column]), moved[column]
        others = partition((codes[other] for other in codes if other != column), len(values))
        for number, cut in enumerate(own):
            walls = [*own, *given[column]]
            floor = max((wall for wall in walls if wall < cut), default=-np.finfo(float).max)
            ceiling = min((wall for wall in walls if wall > cut), default=np.inf)
            rows = ((values >= floor) & (values < ceiling)).nonzero()[0]
            rows = rows[mixed_rows(others[rows], table.y[rows])]
            near = values[rows]
            near = near[mixed_rows(others[rows], (near >= cut).astype(np.int8))]
            if len(near):
                own[number] = midpoint(float(near[near < cut].max()), float(near[near >= cut].min()))
        codes[column] = codes_of(values, sorted([*own, *given[column]]))
    return moved
