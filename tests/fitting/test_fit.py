"""What `cellcut.fit` accepts, what it refuses, and the steps that prepare a table."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import cellcut
from cellcut.fitting import METHODS, progress
from cellcut.fitting.preparation import filled
from cellcut.fitting.unsupervised import quantile_cuts

X, Y = load_iris(return_X_y=True)
NAN = np.nan


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "mdl"}, "unknown method 'mdl'; choose from auto"),
        ({"h_stop": 0.1}, "'auto' has no option `h_stop`"),
        ({"colour": None}, "no option `colour`"),
        ({"method": "gain-ratio", "h_stop": NAN}, "`h_stop` must be"),
        ({"method": "gain-ratio", "scope": "each"}, "'joint' or 'per-signal'"),
        ({"method": "chimerge", "confidence": 95}, "between 0 and 1"),
        ({"method": "chimerge", "min_bins": 4, "max_bins": 3}, "must not exceed"),
        ({"max_bins": 0}, "`max_bins` must be"),
        ({"max_bins": 2.5}, "`max_bins` must be"),
        ({"target_bins": [2, 1]}, "ascending edges"),
        ({"target_bins": 2, "y": ["a"] * 150}, "only numbers"),
        ({"weights": True, "y": ["ab"[label % 2] for label in Y]}, "ordered classes"),
        ({"progress": True}, "must be a function"),
        ({"names": ["a", "b"]}, "4 columns"),
        ({"names": list("aabb")}, "a different one"),
        ({"X": X[:, 0]}, "one column per signal"),
        ({"X": [[1, 2], [3]]}, "rows of one length"),
        ({"X": [["low"], ["high"]]}, "only numbers"),
        ({"X": X + 1j}, "only numbers"),
        ({"X": X[:0], "y": []}, "no rows"),
        ({"y": Y[1:]}, "one label for each of 150 rows"),
        ({"y": None}, "one label for each"),
        ({"y": [None] * 150}, "no row has a label"),
        ({"y": [{}] * 150}, "number or text"),
        ({"X": np.ones((600, 1)), "y": np.arange(600) // 2}, "the limit is 256"),
    ],
)
def test_a_mistake_is_an_input_error_of_one_line(arguments, cause):
    with pytest.raises(cellcut.InputError, match=cause) as raised:
        cellcut.fit(**{"X": X, "y": Y, **arguments})
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("method", METHODS)
def test_unlabelled_rows_are_left_out(method):
    labels = [None if row % 5 == 0 else NAN if row % 5 == 1 else int(Y[row]) for row in range(150)]
    known = np.arange(150) % 5 > 1
    assert cellcut.fit(X, labels, method) == cellcut.fit(X[known], Y[known], method)


def test_labels_become_plain_values_with_numbers_before_text():
    model = cellcut.fit(X[:12], ["hot", np.int64(3), 3.0, 0.5, np.str_("cold"), True] * 2)
    assert [(type(label), label) for label in model.labels] == [
        (float, 0.5),
        (int, 1),
        (int, 3),
        (str, "cold"),
        (str, "hot"),
    ]


def test_a_data_frame_names_the_signals_and_is_read_by_name():
    frame = pd.DataFrame(X, columns=list("abcd")).astype({"b": "Float64"})
    frame.loc[0, "b"] = pd.NA
    model = cellcut.fit(frame, pd.Series([None, *Y[1:]], dtype="Int64"), "caim")
    assert (model.names, model.labels, model.details["rows"]) == (list("abcd"), (0, 1, 2), 149)
    codes = model.transform(frame.assign(note="text")[["note", *"dcba"]])
    assert codes[0, 1] == cellcut.MISSING
    assert codes[1:].tolist() == model.transform(X[1:]).tolist()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("terminal", [True, False])
def test_progress_goes_to_the_callback_or_else_to_a_terminal_only(method, terminal, monkeypatch):
    screen, lines = io.StringIO(), []
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    cellcut.fit(X, Y, method, progress=lines.append)
    assert lines
    assert not screen.getvalue()
    cellcut.fit(X, Y, method)
    assert (method in screen.getvalue()) == terminal


def test_short_gaps_are_filled_by_a_cubic_and_long_or_open_ones_stay():
    truth = np.arange(16.0) ** 3
    values = truth.copy()
    values[[0, 3, 4, 8, 9, 10, 15]] = NAN
    expected = values.copy()
    expected[[3, 4]] = truth[[3, 4]]
    np.testing.assert_allclose(filled(values[:, None], 2).ravel(), expected)


def test_filling_never_reaches_across_another_gap():
    values = np.array([[1000, NAN, NAN, NAN, 1, NAN, 3]]).T
    assert filled(values, 1)[5, 0] == 2


def test_filled_rows_take_part_in_the_fit_but_not_in_transform():
    values, y = [[0], [1], [2], [NAN], [4], [5]], [0, 0, 0, 0, 1, 1]
    model = cellcut.fit(values, y, "chimerge", fill_gaps=1)
    assert (model.cuts, cellcut.fit(values, y, "chimerge").cuts) == ([[3.5]], [[3]])
    assert model.transform(values)[3] == cellcut.MISSING


def test_standardizing_reports_the_scales_and_keeps_the_cuts_in_own_units():
    model = cellcut.fit(X, Y, "chimerge", standardize=True)
    mean, deviation = np.array(model.details["mean"]), np.array(model.details["deviation"])
    standard = (X - mean) / deviation
    assert [*standard.mean(axis=0), *standard.std(axis=0)] == pytest.approx([0] * 4 + [1] * 4)
    assert model.transform(X).tolist() == cellcut.fit(standard, Y, "chimerge").transform(standard).tolist()


@pytest.mark.parametrize("method", METHODS)
def test_selecting_columns_keeps_the_informative_ones_in_their_places(method):
    model = cellcut.fit(X, Y, method, select_columns=2)
    assert model.cuts == [[], [], *cellcut.fit(X[:, 2:], Y, method).cuts]
    assert all(cut in model.cuts[column] for column, cut in model.details.get("order", ()))


def test_a_seven_to_three_split_is_scored_and_ignores_row_order():
    model = cellcut.fit(X, Y, "chimerge", train_share=0.7, weights=True)
    assert (model.details["rows"], model.details["test_rows"]) == (105, 45)
    assert 0.85 < model.details["test_accuracy"] <= 1
    assert model.cuts != cellcut.fit(X, Y, "chimerge").cuts
    assert model.cuts == cellcut.fit(X[::-1], Y[::-1], "chimerge", train_share=0.7).cuts


def test_a_continuous_target_is_classed_but_weights_correlate_with_its_values():
    random = np.random.default_rng(0)
    values = random.integers(0, 100, (300, 2)).astype(float)
    target = np.exp(values[:, 0] / 30) - values[:, 1] / 9
    model = cellcut.fit(values, target, "chimerge", target_bins=[0, 8], weights=True)
    classed = cellcut.fit(values, np.digitize(target, [0, 8]), "chimerge", weights=True)
    assert model.cuts == classed.cuts
    assert model.weights != pytest.approx(classed.weights, abs=1e-4)
    assert [signal.sign for signal in model.signals] == [1, -1]
    assert cellcut.fit(values, target, target_bins=4).details["target_edges"] == list(
        quantile_cuts(target, 4)
    )


@pytest.mark.parametrize("seed", range(5))
def test_quantile_cuts_are_short_and_share_the_rows_out_evenly(seed):
    values = np.random.default_rng(seed).normal(3.7, 0.2, 1000)
    cuts = quantile_cuts([*values, NAN, np.inf])
    assert all(round(cut, 2) == cut for cut in cuts)
    assert np.bincount(np.digitize(values, cuts)) == pytest.approx([200] * 5, abs=42)


@pytest.mark.parametrize(
    ("values", "cuts"), [([], ()), ([NAN], ()), ([5] * 9, ()), ([0] * 990 + [1] * 10, (0.5,)), ([1, 2], (2,))]
)
def test_quantile_cuts_leave_no_bin_empty(values, cuts):
    assert quantile_cuts(values) == cuts
