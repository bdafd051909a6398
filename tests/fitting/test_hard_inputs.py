"""Inputs that break other discretizers, and seeded properties, for every method."""

import json
import math
import sys

import numpy as np
import pytest

import cellcut
from cellcut.fitting import METHODS, options_of
from fitting import literal

pytestmark = pytest.mark.filterwarnings("error")
every_method = pytest.mark.parametrize("method", METHODS)
LARGEST = sys.float_info.max


def column(values):
    return np.array(values, float)[:, None]


@every_method
def test_tied_values_give_one_answer_in_any_row_order(method):
    X, y = column([1, 1, 2, 2, 2, 3, 3]), np.array([0, 0, 0, 1, 0, 1, 1])
    orders = [np.random.default_rng(seed).permutation(7) for seed in range(10)]
    (answer,) = {tuple(cellcut.fit(X[order], y[order], method).cuts[0]) for order in orders}
    assert set(answer) <= {1.5, 2.5}


@every_method
def test_three_values_of_three_classes_get_two_cuts(method):
    assert cellcut.fit(column([1, 2, 3] * 20), [0, 1, 2] * 20, method).cuts == [[1.5, 2.5]]


@pytest.mark.parametrize("method", ["gain-ratio", "entropy", "relative-entropy", "chimerge", "auto"])
def test_one_odd_row_in_a_thousand_is_cut_out(method):
    options = {"h_stop": 0} if "h_stop" in options_of(method) else {}
    assert cellcut.fit(column(range(1000)), np.arange(1000) == 499, method, **options).cuts == [
        [498.5, 499.5]
    ]


@pytest.mark.parametrize("scope", ["joint", "per-signal"])
def test_the_default_stop_says_when_it_hides_a_rare_class(scope):
    model = cellcut.fit(column(range(1000)), np.arange(1000) == 499, "gain-ratio", scope=scope)
    assert model.cuts == [[]]
    assert "h_stop=0.05" in model.details["reason"]


@every_method
@pytest.mark.parametrize(
    "pair",
    [
        (1.0, math.nextafter(1, 2)),
        (0.0, 5e-324),
        (math.nextafter(LARGEST, 0), LARGEST),
        (-LARGEST, math.nextafter(-LARGEST, 0)),
        (-LARGEST, LARGEST),
        (1e308, 1.7e308),
        (1700000000, 1700000001),
    ],
)
def test_extreme_neighbours_get_a_finite_cut_between_them(method, pair):
    model = cellcut.fit(column(pair * 5), [0, 1] * 5, method, weights=True, standardize=True)
    assert math.isfinite(model.cuts[0][0])
    assert cellcut.Model.from_json(model.to_json()).transform(column(pair)).tolist() == [[0], [1]]


@every_method
def test_a_missing_reading_gets_the_missing_code_and_its_row_still_counts(method):
    y = np.arange(40) >= 20
    X = np.column_stack([np.where(y, np.inf, 1), np.full(40, np.nan), np.arange(40)])
    X[[3, 30], 2] = np.nan
    X[5, 0] = np.nan
    model = cellcut.fit(X, y, method)
    assert model.cuts == [[], [], [19.5]]
    assert model.transform([[np.nan, np.nan, 25], [1, 1, None]]).tolist() == [[-1, -1, 1], [0, 0, -1]]


@every_method
def test_scattered_gaps_in_a_wide_table_do_not_pass_for_information(method):
    random = np.random.default_rng(0)
    X = random.integers(0, 10, (300, 40)).astype(float)
    y = X[:, 7] > 4
    X[random.random(X.shape) < 0.1] = np.nan
    assert 4.5 in cellcut.fit(X, y, method).cuts[7]


@every_method
@pytest.mark.parametrize(
    ("X", "y", "reason"),
    [([[7, 7]] * 6, [0, 1] * 3, "constant"), ([[1, 2], [3, 4]], ["a", "a"], "one class")],
)
def test_nothing_to_learn_keeps_the_shape_and_says_why(method, X, y, reason):
    model = cellcut.fit(X, y, method)
    assert model.cuts == [[], []]
    assert model.transform(X).shape == (len(X), 2)
    assert reason in model.details["reason"]


@every_method
def test_a_continuous_target_is_refused_with_the_remedy(method):
    with pytest.raises(cellcut.InputError, match="target_bins"):
        cellcut.fit(column(range(30)), np.linspace(0.1, 0.9, 30), method)


@every_method
def test_cuts_are_short_decimals_in_the_file_too(method, tmp_path):
    X = column([3.672, 3.673] * 10)
    cellcut.fit(X, [0, 1] * 10, method).save(tmp_path / "model.json")
    assert '"learned": [3.6725]' in (tmp_path / "model.json").read_text()
    assert cellcut.Model.load(tmp_path / "model.json").transform(X).ravel().tolist() == [0, 1] * 10


@every_method
def test_max_bins_bounds_twelve_alternating_runs(method):
    X, y = column(range(240)), np.arange(240) // 20 % 2
    assert 1 <= len(cellcut.fit(X, y, method, max_bins=5).cuts[0]) <= 4
    assert cellcut.fit(X, y, method, max_bins=1).cuts == [[]]
    if method != "caim":
        assert cellcut.fit(X, y, method).cuts == [[20 * run - 0.5 for run in range(1, 12)]]


@pytest.mark.parametrize("method", [method for method in METHODS if method != "auto"])
def test_row_order_never_changes_a_published_method(method):
    for seed in range(20):
        X, y = literal.random_table(seed)
        order = np.random.default_rng(seed).permutation(len(y))
        assert cellcut.fit(X[order], y[order], method).cuts == cellcut.fit(X, y, method).cuts


@every_method
def test_rescaled_signals_and_renamed_classes_give_the_same_codes(method):
    for seed in range(20):
        X, y = literal.random_table(seed)
        renamed = cellcut.fit(X * 8 - 100, [f"class {label}" for label in y], method)
        assert renamed.transform(X * 8 - 100).tolist() == cellcut.fit(X, y, method).transform(X).tolist()


@every_method
def test_every_bin_holds_a_row_and_the_details_are_json(method):
    for seed in range(30):
        X, y = literal.random_table(seed)
        untouched = X.copy()
        model = cellcut.fit(X, y, method, max_bins=3 + seed % 3)
        np.testing.assert_array_equal(X, untouched)
        for codes, cuts in zip(model.transform(X).T, model.cuts):
            assert set(codes) - {cellcut.MISSING} == set(range(len(cuts) + 1))
            assert len(cuts) < 3 + seed % 3
        assert json.loads(json.dumps(model.details, allow_nan=False)) == model.details
        assert ("reason" in model.details) == (not any(model.cuts))
