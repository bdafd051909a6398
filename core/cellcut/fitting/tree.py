"""A decision tree on codes: the judge of how well a set of cuts serves rows that it has not seen.

A lookup in the joint partition cannot judge that. With many cuts most unseen rows fall into empty blocks,
whereas a tree, like a subscriber's classifier, asks only about the cuts that matter where the row is.
All nodes of a level, in the trees of all folds, are split at once.
"""

from dataclasses import dataclass

import numpy as np

from cellcut.fitting.blocks import partition, renumber, representatives
from cellcut.fitting.table import Floats, Ints

CELLS = 1 << 20  # the largest histogram held at a time
MAX_DEPTH = 40


@dataclass(frozen=True)
class Trial:
    predicted: Ints  # each row's class according to the tree that did not see it; -1 if in no fold
    usefulness: list[Floats]  # by column and cut, the impurity that it removed


def cross_predict(codes: Ints, y: Ints, folds: Ints, classes: int) -> Trial:
    """Grow a tree for each fold on the rows outside it. Rows in fold -1 only ever teach."""
    alike = partition([*codes, y, folds + 1], len(y))
    sample = representatives(alike)
    codes, y, folds = codes[:, sample], y[sample], folds[sample]
    trees = int(folds.max()) + 1
    offsets = np.cumsum([0, *(codes.max(axis=1) + 1)])
    bins = (codes + offsets[:-1, None]).T.copy()
    owner = np.repeat(np.arange(len(codes)), np.diff(offsets))
    # One entry for each row in each tree. An entry of the tree's own fold weighs nothing.
    row = np.tile(np.arange(len(y)), trees)
    node: Ints = np.repeat(np.arange(trees), len(y))
    weight = np.where(folds[row] == node, 0.0, np.bincount(alike)[row])
    predicted = np.full(len(y), -1)
    usefulness = np.zeros(offsets[-1])
    for depth in range(MAX_DEPTH):
        nodes = int(node.max()) + 1
        counts = np.bincount(y[row] * nodes + node, weight, classes * nodes).reshape(classes, nodes)
        asked = weight == 0
        predicted[row[asked]] = counts.argmax(axis=0)[node[asked]]
        # A node is worth splitting only if it is mixed and some unseen row waits for the answer.
        wanted = (np.count_nonzero(counts, axis=0) > 1) & (np.bincount(node[asked], minlength=nodes) > 0)
        if depth:
            wanted &= counts.sum(axis=0) < parent_size.repeat(2)[:nodes]  # noqa: F821
        keep = wanted[node].nonzero()[0]
        if not len(keep):
            break
        row, weight, node, counts = row[keep], weight[keep], renumber(node[keep]), counts[:, wanted]
        best, gain = _best_splits(bins[row], y[row], weight, node, counts, owner)
        usefulness += np.bincount(best, gain, len(usefulness))
        parent_size = np.where(gain > 0, counts.sum(axis=0), 0)
        node = node * 2 + (bins[row, owner[best][node]] > best[node])
    return Trial(predicted[alike], np.split(usefulness, offsets[1:-1]))


def _best_splits(
    bins: Ints, y: Ints, weight: Floats, node: Ints, counts: Floats, owner: Ints
) -> tuple[Ints, Floats]:
    """For each node, the top bin of the lower side of its best split by Gini impurity, and the gain."""
    classes, nodes = counts.shape
    best, gain = np.zeros(nodes, np.intp), np.zeros(nodes)
    width = max(1, CELLS // (classes * len(owner)))
    for first in range(0, nodes, width):
        whole = counts[:, first : first + width]
        size = whole.shape[1]
        inside = ((node >= first) & (node < first + size) & (weight > 0)).nonzero()[0]
        keys = bins[inside] + ((y[inside] * size + node[inside] - first) * len(owner))[:, None]
        cells = np.bincount(keys.ravel(), weight[inside].repeat(bins.shape[1]), whole.size * len(owner))
        below = cells.reshape(classes, size, -1).cumsum(axis=2)
        below -= whole[:, :, None] * owner
        above = whole[:, :, None] - below
        rows_below, rows_above = below.sum(axis=0), above.sum(axis=0)
        scores = np.einsum("cnb,cnb->nb", below, below) / np.maximum(rows_below, 1)
        scores += np.einsum("cnb,cnb->nb", above, above) / np.maximum(rows_above, 1)
        scores -= ((whole**2).sum(axis=0) / whole.sum(axis=0))[:, None] - 1e-6
        scores *= (rows_below > 0) & (rows_above > 0)
        best[first : first + size], gain[first : first + size] = scores.argmax(axis=1), scores.max(axis=1)
    return best, gain


def class_scores(y: Ints, predicted: Ints, classes: int) -> Floats:
    """Each class's F1 over the rows that have a prediction."""
    y, predicted = y[predicted >= 0], predicted[predicted >= 0]
    hits = np.bincount(y[y == predicted], minlength=classes)
    claims = np.bincount(y, minlength=classes) + np.bincount(predicted, minlength=classes)
    return np.asarray(2 * hits / np.maximum(claims, 1))
