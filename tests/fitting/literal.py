"""The methods written out word for word, slowly, for the fast versions to be checked against."""

import math
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
from scipy.stats import chi2

TIE = 1e-12


def random_table(seed, missing=True):
    """A small table with ties, contradictory rows and, for every third seed, missing readings."""
    random = np.random.default_rng(seed)
    rows, columns = random.integers(8, 50), random.integers(1, 5)
    X = random.integers(0, random.integers(2, 14), (rows, columns)) / 2
    y = random.integers(0, random.integers(2, 5), rows)
    if seed % 2:
        y = np.where(random.random(rows) < 0.7, X[:, 0] // 1.5 % 3, y).astype(int)
    y[:2] = 0, 1
    if missing and seed % 3 == 0:
        X[random.random(X.shape) < 0.15] = np.nan
    return X, y


def classes_by_value(values, y):
    groups = defaultdict(Counter)
    for value, label in zip(values, y):
        if value == value:
            groups[value][label] += 1
    return sorted(groups.items())


def midpoints(values, y, bitmap=False):
    pairs = pairwise(classes_by_value(values, y))
    return [(a + b) / 2 for (a, lower), (b, upper) in pairs if not bitmap or len(lower + upper) > 1]


def blocks(X, y, cuts):
    groups = defaultdict(Counter)
    for row, label in zip(X.tolist(), y):
        groups[tuple(None if row[c] != row[c] else row[c] >= cut for c, cut in cuts)][label] += 1
    return groups.values()


def bits(counts):
    return -sum(count / sum(counts) * math.log2(count / sum(counts)) for count in counts if count)


def entropy(X, y, cuts, weights=None):
    masses = [[n * (weights[c] if weights else 1) for c, n in block.items()] for block in blocks(X, y, cuts)]
    return sum(sum(mass) * bits(mass) for mass in masses) / sum(map(sum, masses))


def gain(X, y, chosen, cut, weights=None):
    missing_apart = (cut[0], math.inf)
    return entropy(X, y, [*chosen, missing_apart], weights) - entropy(X, y, [*chosen, cut], weights)


def first_best(scores):
    top = max(scores.values())
    return min(key for key, score in scores.items() if score >= top - TIE)


def select(X, y, ratio, h_stop, max_bins=None):
    left = [(c, cut) for c in range(X.shape[1]) for cut in midpoints(X[:, c], y, ratio)]
    chosen = []
    while left and entropy(X, y, chosen) >= h_stop:
        scores = {cut: gain(X, y, chosen, cut) for cut in left}
        if max(scores.values()) <= TIE:
            break
        if ratio:
            mean = sum(scores.values()) / len(scores)
            below = {(c, cut): (X[:, c] < cut).sum() for c, cut in left}
            scores = {
                cut: score / bits([below[cut], len(y) - below[cut]])
                for cut, score in scores.items()
                if score >= mean - TIE
            }
        chosen.append(first_best(scores))
        used = Counter(c for c, _ in chosen)
        left = [cut for cut in left if cut not in chosen and used[cut[0]] + 1 != max_bins]
    return chosen


def conflicts(X, y, cuts):
    return sum(n * (block.total() - n) for block in blocks(X, y, cuts) for n in block.values())


def relative_entropy(X, y, order=None):
    own = [[(c, cut) for cut in midpoints(X[:, c], y)] for c in range(X.shape[1])]
    order = list(order or [])
    while len(order) < len(own):
        so_far = [cut for c in order for cut in own[c]]
        rest = (c for c in range(len(own)) if c not in order)
        order.append(min(rest, key=lambda c: (conflicts(X, y, so_far + own[c]), len(own[c]), c)))
    kept = [cut for cuts in own for cut in cuts]
    for cut in (cut for c in reversed(order) for cut in own[c]):
        fewer = [other for other in kept if other != cut]
        if conflicts(X, y, fewer) <= conflicts(X, y, kept):
            kept = fewer
    return [[cut for owner, cut in kept if owner == c] for c in range(len(own))]


def chi_square(lower, upper):
    both = lower + upper
    expected = [(side[c], side.total() * both[c] / both.total()) for side in (lower, upper) for c in both]
    return sum((actual - e) ** 2 / (e + 0.0001) for actual, e in expected)


def chimerge(values, y, confidence=0.95, min_bins=1, max_bins=math.inf):
    threshold = chi2.ppf(confidence, len(set(y)) - 1)
    intervals, cuts = [counts for _, counts in classes_by_value(values, y)], midpoints(values, y)
    while len(intervals) > min_bins:
        scores = {at: -chi_square(*pair) for at, pair in enumerate(pairwise(intervals))}
        at = first_best(scores)
        if -scores[at] > threshold and len(intervals) <= max_bins:
            break
        intervals[at : at + 2] = [intervals[at] + intervals[at + 1]]
        del cuts[at]
    return cuts


def caim(values, y):
    present = values == values

    def score(cuts):
        intervals = blocks(values[present, None], y[present], [(0, cut) for cut in cuts])
        return sum(max(block.values()) ** 2 / block.total() for block in intervals) / (len(cuts) + 1)

    chosen, left = [], midpoints(values, y)
    while left:
        best = first_best({cut: score([*chosen, cut]) for cut in left})
        if score([*chosen, best]) <= score(chosen) + TIE and len(chosen) + 1 >= len(set(y)):
            break
        chosen.append(best)
        left.remove(best)
    return sorted(chosen)
