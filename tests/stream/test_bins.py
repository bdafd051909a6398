import random
from itertools import pairwise
from math import inf, nan, nextafter

import numpy as np
import pytest

from cellcut import MISSING, Model, Signal
from cellcut.bins import Bins


def random_signal(chance):
    def cuts(most):
        return tuple(sorted({round(chance.uniform(-20, 20), chance.randrange(3)) for _ in range(most)}))

    normal = cuts(2)
    return Signal(
        "x",
        learned=cuts(chance.randrange(6)),
        limits=cuts(chance.randrange(3)),
        normal=normal if len(normal) == 2 else None,
        step=chance.choice([None, None, 0.1, 0.25, 5, 1e-3]),
        hysteresis=chance.choice([0, 0.1, 3]),
    )


def awkward_values(chance, signal):
    edges = [*signal.cuts, *(round(chance.uniform(-20, 20), 1) for _ in range(20)), 0.0]
    near = [nextafter(edge, towards) for edge in edges for towards in (-inf, inf)]
    return [*edges, *near, 1e308, -1e308, 5e-324, 2**53]


@pytest.mark.parametrize("seed", range(40))
def test_codes_rise_with_readings_and_their_intervals_hold_them(seed):
    chance = random.Random(seed)
    signal = random_signal(chance)
    bins, values = Bins(signal), sorted(awkward_values(chance, signal))
    codes = bins.codes(values)
    assert codes == sorted(codes) and MISSING not in codes
    assert codes == Model((signal,)).transform(np.array(values)[:, None])[:, 0].tolist()
    for value, code in zip(values, codes):
        low, high = bins.edges(code)
        assert low <= value < high and bins.has(code)
        assert not any(low < cut < high for cut in signal.cuts)


@pytest.mark.parametrize("seed", range(40))
def test_hysteresis_keeps_intervals_true_and_never_spans_a_limit_or_the_edge_of_the_range(seed):
    chance = random.Random(seed)
    signal = random_signal(chance)
    bins, values = Bins(signal), sorted(awkward_values(chance, signal))
    values += values[::-1]
    for value, code in zip(values, bins.steady_codes(values, MISSING)):
        low, high = bins.interval(code)
        assert low <= value < high
        assert not any(low < wall < high for wall in (*signal.limits, *(signal.normal or ())))


def test_a_value_on_a_cut_goes_up():
    assert Bins(Signal("x", learned=(1.0, 2.0))).codes([0.9, 1.0, 2.0, nan]) == [0, 1, 2, MISSING]


def test_a_step_makes_tidy_bins_on_both_sides_of_zero_with_no_range():
    bins = Bins(Signal("x", step=0.1))
    assert [bins.interval(bins.code(value)) for value in (0.3, -0.05, 417.27)] == [
        (0.3, 0.4),
        (-0.1, 0.0),
        (417.2, 417.3),
    ]


def test_guards_widen_with_the_distance_from_the_range():
    above = [cut for cut in Signal("x", normal=(0.1, 0.3)).cuts if cut >= 0.3]
    assert above == [0.3, 0.35, 0.4, 0.5, 0.7, 1.1, 1.9, 3.5, 6.7, 13.1]
    widths = [round(high - low, 9) for low, high in pairwise(above)]
    assert widths == sorted(widths)
