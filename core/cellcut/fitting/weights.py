"""Compensation weights: how much each signal's code should count in a distance or a linear model."""

from typing import NamedTuple

import numpy as np

from cellcut.fitting.blocks import information_gain
from cellcut.fitting.table import Cuts, Floats, Table, codes_of


class Weights(NamedTuple):
    correlations: Floats  # of each raw signal with the unclassed target
    gains: Floats  # the information in each signal's codes about the class
    weights: Floats  # |correlation * gain|, summing to one unless all are zero


def compensation(table: Table, target: Floats, cuts: Cuts) -> Weights:
    correlations = np.array([_correlation(values, target) for values in table.X.T])
    gains = np.array(
        [information_gain(codes_of(values, own), table.y) for values, own in zip(table.X.T, cuts)]
    )
    products = np.abs(correlations * gains)
    return Weights(correlations, gains, products / (products.sum() or 1))


def _correlation(values: Floats, target: Floats) -> float:
    """Pearson's, over the rows with a reading; zero where either side is constant."""
    present = np.isfinite(values)
    pair = [values[present], target[present]]
    if not present.any() or any(side.min() == side.max() for side in pair):
        return 0.0
    scaled = (side / np.abs(side).max() for side in pair)  # so that squares cannot overflow
    a, b = (side - side.mean() for side in scaled)
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or 1))
