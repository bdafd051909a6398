import tracemalloc

import numpy as np
import pytest

import cellcut
from cellcut.fitting.pruning import centred
from cellcut.fitting.table import Table
from fitting_tables import TABLES, cut_count, score, splits


def overlapping(rows, seed=0, columns=6):
    """Two classes that overlap widely in four signals, so that cuts never run out of small gains."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)).round(3)
    return X, (X[:, :4].sum(axis=1) + random.normal(size=rows) > 0).astype(int)


@pytest.mark.parametrize(("rows", "classes"), [(100, 2), (300, 5), (5000, 2), (5000, 12)])
def test_noise_gets_next_to_no_cuts_and_few_rounds(rows, classes):
    cuts, rounds = 0, []
    for seed in range(5):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(rows, 10)), random.integers(0, classes, rows)
        cuts += cut_count(cellcut.fit(X, y, progress=rounds.append))
    assert cuts <= 2
    assert len(rounds) <= 25


@pytest.mark.parametrize("order", ["shuffled", "by class", "by signal"])
def test_two_thresholds_are_found_under_label_noise_in_any_row_order(order):
    random = np.random.default_rng(1)
    X = random.integers(0, 100, (4000, 5))
    y = np.where(
        random.random(4000) < 0.15, random.integers(0, 3, 4000), (X[:, 1] >= 60) * (1 + (X[:, 3] >= 30))
    )
    rows = {"shuffled": np.arange(4000), "by class": y.argsort(), "by signal": X[:, 0].argsort()}[order]
    assert cellcut.fit(X[rows], y[rows]).cuts == [[], [59.5], [], [29.5], []]


def test_a_fault_in_twelve_rows_keeps_its_cuts_among_classes_that_overlap():
    X, y = overlapping(30_000)
    X[:, 5] = np.where(np.abs(X[:, 5] - 0.5) < 0.02, 0, X[:, 5])
    X[7000:7012, 5], y[7000:7012] = 0.5, 2
    codes = cellcut.fit(X, y).transform(X)[:, 5]
    assert set(y[codes == codes[7000]]) == {2}


def test_two_rows_of_two_classes_get_a_cut():
    assert cellcut.fit([[1], [2]], ["a", "b"]).cuts == [[1.5]]


def test_the_entropy_trace_follows_the_cuts_that_were_kept():
    model = cellcut.fit(*overlapping(2000))
    order, entropies = model.details["order"], model.details["entropy"]
    assert sorted(order) == [[column, cut] for column, cuts in enumerate(model.cuts) for cut in cuts]
    assert len(entropies) == len(order) + 1 > 4
    assert (np.diff(entropies) < 0).all()


def test_a_cut_moves_to_the_middle_of_the_gap_between_the_rows_that_need_it():
    X = np.array([[0.0, 1], [0, 9], [1, 2], [1, 3]])
    assert centred(Table(X, np.array([0, 1, 2, 2]), 3), [[0.5], [1.5]], [[], []]) == [[0.5], [5]]


def test_a_full_buffer_fits_in_a_gateways_memory():
    X, y = overlapping(50_000, columns=16)
    tracemalloc.start()
    try:
        cellcut.fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 120e6
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_the_public_tables_score_as_raw_values_do_with_few_cuts(data_dir):
    tables = {name: splits(data_dir, name) for name in TABLES}
    raw = {name: score(parts)[0] for name, parts in tables.items()}
    coded = {name: score(parts, cellcut.fit) for name, parts in tables.items()}
    gains = [coded[name][0] - raw[name] for name in TABLES]
    assert min(gains) >= -0.03
    assert sum(gains) >= 0
    assert coded["shuttle"][0] >= 0.98
    assert sum(cuts for _, cuts in coded.values()) <= 110  # a fifth of what Fayyad and Irani's method needs
