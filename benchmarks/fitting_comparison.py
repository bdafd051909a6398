"""The fitting methods on the public tables, beside Orange's EntropyMDL, as Markdown.

CELLCUT_DATA=FOLDER python benchmarks/fitting_comparison.py [quality] [speed] [paper] [weights]
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import Orange.data
from Orange.preprocess.discretize import EntropyMDL
from sklearn.neighbors import KNeighborsClassifier

import cellcut
from common import data_folder, print_table
from fitting_tables import TABLES, cut_count, day_split, macro_f1, score, splits, tree_predictions

RANDOM_DAY_SPLITS = 20
PAPER_METHODS = {
    "gain-ratio": {"method": "gain-ratio"},
    "gain-ratio, `h_stop=0`": {"method": "gain-ratio", "h_stop": 0},
    "gain-ratio, per signal": {"method": "gain-ratio", "scope": "per-signal"},
    "entropy": {"method": "entropy"},
    "caim": {"method": "caim"},
}


def orange_table(X, y):
    classes, codes = np.unique(y, return_inverse=True)
    signals = [Orange.data.ContinuousVariable(f"x{column}") for column in range(X.shape[1])]
    label = Orange.data.DiscreteVariable("y", values=list(map(str, classes)))
    return Orange.data.Table.from_numpy(Orange.data.Domain(signals, label), X, codes)


def orange_cuts(table):
    return [EntropyMDL()(table, signal).compute_value.points for signal in table.domain.attributes]


def orange(X, y):
    cuts = orange_cuts(orange_table(X, y))
    return cellcut.Model(tuple(cellcut.Signal(f"x{n}", learned=tuple(own)) for n, own in enumerate(cuts)))


def quality(folder):
    """Macro-F1 / cuts"""
    fits = (None, orange, cellcut.fit, partial(cellcut.fit, method="gain-ratio"))

    def line(name, results):
        return [name, f"{results[0][0]:.3f}", *(f"{f1:.3f} / {cuts:.0f}" for f1, cuts in results[1:])]

    tables = (splits(folder, name) for name in TABLES)
    results = np.array([[score(parts, fit) for fit in fits] for parts in tables])
    yield "table", "raw values", "Orange EntropyMDL", "`auto`", "`gain-ratio`"
    yield from map(line, TABLES, results)
    yield line("**mean / total**", list(zip(results[..., 0].mean(axis=0), results[..., 1].sum(axis=0))))
    for car in ("car2", "car4"):
        parts = [day_split(folder, car, seed) for seed in range(RANDOM_DAY_SPLITS)]
        yield line(f"{car}, {RANDOM_DAY_SPLITS} random day splits", [score(parts, fit) for fit in fits])


def speed(folder):
    """Milliseconds, the best of 15 turns each, and the share of Orange's time"""
    yield "table", "rows", "Orange EntropyMDL", "`gain-ratio`", "`auto`"
    for name in ("car2", "car4", "shuttle"):
        [(X, y, _, _)] = splits(folder, name)
        fits = [
            partial(orange_cuts, orange_table(X, y)),  # building Orange's table is not timed
            partial(cellcut.fit, X, y, "gain-ratio"),
            partial(cellcut.fit, X, y, "auto"),
        ]
        peer, *ours = np.min([[milliseconds(fit) for fit in fits] for _ in range(15)], axis=0)
        yield name, f"{len(y):,}", f"{peer:.1f}", *(f"{own:.1f} ({own / peer:.2f})" for own in ours)


def milliseconds(call):
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def paper(folder):
    """Candidates / cuts / test accuracy of a default tree"""

    def result(options, X, y, test_X, test_y):
        model = cellcut.fit(X, y, **options)
        predictions = tree_predictions(model.transform(X), y, model.transform(test_X))
        return model.details["candidates"], cut_count(model), np.mean(np.array(predictions) == test_y)

    yield "table", *PAPER_METHODS
    for name in ("iris", "wine", "ecoli", "shuttle", "car2", "car4"):
        parts = splits(folder, name)
        means = (np.mean([result(options, *part) for part in parts], 0) for options in PAPER_METHODS.values())
        yield name, *("{:.0f} / {:.0f} / {:.3f}".format(*mean) for mean in means)


def weights(folder):
    """Macro-F1 of five nearest neighbours on ChiMerge codes, at most eight bins a signal"""

    def result(X, y, test_X, test_y):
        model = cellcut.fit(X, y, "chimerge", max_bins=8, weights=True)
        train, test, scale = model.transform(X), model.transform(test_X), np.array(model.weights)
        views = [(train, test), (train * scale, test * scale)]
        return [macro_f1(test_y, [KNeighborsClassifier().fit(a, y).predict(b)]) for a, b in views]

    yield "table", "codes", "weighted codes"
    for name in TABLES:
        parts = splits(folder, name)
        order = np.unique(np.concatenate([parts[0][1], parts[0][3]]))  # text classes count alphabetically
        numbered = [(X, order.searchsorted(y), tX, order.searchsorted(ty)) for X, y, tX, ty in parts]
        yield name, *(f"{mean:.3f}" for mean in np.mean([result(*part) for part in numbered], axis=0))


def main():
    experiments = {each.__name__: each for each in (quality, speed, paper, weights)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", choices=[[], *experiments], help="default: all")
    warnings.filterwarnings("ignore", "The least populated class")
    for name in parser.parse_args().names or experiments:
        print_table(experiments[name].__doc__, experiments[name](data_folder()))


if __name__ == "__main__":
    main()
