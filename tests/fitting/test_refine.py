import numpy as np
import pytest

import cellcut
from cellcut.fitting.blocks import rank_in_class
from cellcut.fitting.refine import refine
from cellcut.guards import guard_cuts
from fitting_tables import car

GUARDS = guard_cuts((0, 100))
FIXED = [sorted([*GUARDS, 80.0]), *[GUARDS] * 4]
NONE = [()] * 5


def held_out(y):
    """Every third stretch of each class, and nothing of a class with under ten rows."""
    y = np.unique(y, return_inverse=True)[1]
    return (np.sqrt(rank_in_class(y) // 2).astype(int) % 3 == 2) & (np.bincount(y)[y] >= 10)


def buffer(seed=0, rows=6000):
    """Readings in range, and the one fault that the fixed cuts already know."""
    X = np.random.default_rng(seed).uniform(0, 100, (rows, 5)).round(1)
    return X, (X[:, 0] >= 80).astype(int)


def with_new_fault(seed=0):
    X, y = buffer(seed)
    return X, np.where((X[:, 2] >= 40) & (X[:, 2] < 44) & (X[:, 3] < 30), 2, y)


def decide(X, y, current=NONE, max_extra=8, fixed=FIXED):
    return refine(X, y.tolist(), held_out(y), fixed, current, max_extra)


@pytest.mark.parametrize("seed", range(3))
def test_a_new_fault_inside_the_normal_range_gets_its_cuts_and_only_once(seed):
    X, y = with_new_fault(seed)
    verdict = decide(X, y)
    assert verdict.adopt
    assert [list(cuts) for cuts in verdict.extra] == [
        pytest.approx(cuts, abs=1) for cuts in ([], [], [40, 44], [30], [])
    ]
    assert decide(X, y, verdict.extra) == (False, verdict.extra, "the best extra cuts are already in use")


def test_a_fine_grid_of_fixed_cuts_does_not_hide_a_new_fault():
    grid = [sorted({*cuts, *np.arange(0.0, 100, 5).tolist()}) for cuts in FIXED]
    verdict = decide(*with_new_fault(), fixed=grid)
    assert verdict.extra == [(), (), pytest.approx((44,), abs=0.3), (), ()]


@pytest.mark.parametrize("most", [1, 2])
def test_the_extras_are_bounded(most):
    X, y = buffer()
    y[X[:, 1] < 10], y[X[:, 2] < 10], y[X[:, 3] < 10] = 2, 3, 4
    assert sum(map(len, decide(X, y, max_extra=most).extra)) == most


def test_extras_that_no_longer_help_are_replaced():
    verdict = decide(*with_new_fault(), current=[(), (12.0,), (), (), (70.0,)])
    assert list(map(len, verdict.extra)) == [0, 0, 2, 1, 0]


@pytest.mark.parametrize("seed", range(8))
def test_noise_is_not_adopted(seed):
    X, y = buffer(seed, rows=[300, 3000][seed % 2])
    random = np.random.default_rng(seed + 100)
    y = np.where(random.random(len(y)) < [1, 0.2][seed // 4], random.integers(0, 3, len(y)), y)
    assert decide(X, y)[:2] == (False, NONE)


def test_a_pattern_that_the_held_out_rows_do_not_bear_out_is_refused():
    X, y = with_new_fault()
    held = held_out(y)
    X[held, 2] = np.random.default_rng(0).permutation(X[held, 2])
    verdict = decide(X, y)
    assert not verdict.adopt
    assert "not clearly better" in verdict.reason


def test_no_cut_is_learned_from_held_out_rows():
    X, y = buffer()
    held = held_out(y)
    y[held & (X[:, 2] < 20)] = 2
    assert refine(X, y, held, FIXED, NONE, 8) == (False, NONE, "no extra cut helps")


@pytest.mark.parametrize("rows", [1, 4, 60])
def test_a_class_that_needs_the_current_extras_is_never_lost(rows):
    X, y = buffer()
    X[:, 4] = X[:, 4].clip(5, 100)
    y[X[:, 1] < 30], y[X[:, 2] < 30] = 2, 3
    X[:rows], y[:rows] = [50, 50, 50, 50, 1], 4
    verdict = decide(X, y, current=[(), (), (), (), (3.0,)], max_extra=2)
    assert any(1 < cut <= 5 for cut in verdict.extra[4])
    assert verdict.adopt or "class 4 falls" in verdict.reason


@pytest.mark.parametrize(
    ("labels", "cause"),
    [([0] * 300, "one class"), ([None] * 300, "no row has a label"), ([0, 1] * 10 + [None] * 280, "too few")],
)
def test_a_buffer_with_nothing_to_learn_changes_nothing(labels, cause):
    current = [(5.0,), (), (), (), ()]
    verdict = refine(buffer(rows=300)[0], labels, np.arange(300) % 3 == 2, FIXED, current, 8)
    assert verdict[:2] == (False, current)
    assert cause in verdict.reason


def test_a_real_car_gains_from_its_second_half_and_then_stays_put(data_dir):
    X, y, _ = car(data_dir, "car2")
    fixed = cellcut.fit(X[: len(y) // 2], y[: len(y) // 2]).cuts
    current = [()] * 10
    for rows in (9000, 10_500, 12_000, len(y)):
        verdict = decide(X[:rows], y[:rows], current, 16, fixed)
        if verdict.adopt:
            current = verdict.extra
            assert not decide(X[:rows], y[:rows], current, 16, fixed).adopt
    assert any(current)
