"""The tables that the fitting benchmarks use, and the score that judges cuts on them."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

PACK_SIGNALS = [
    "vehSpeed",
    "BMSBatteryVoltage",
    "BMSCellVoltageMax",
    "BMSCellVoltageMin",
    "BMSBatteryCurrent",
    "vehBMSPackSOC",
    "BMSProbeTempMax",
    "BMSProbeTempMin",
    "insulationResistance",
]
TABLES = ["car2", "car4", "shuttle", "pendigits", "iris", "wine", "ecoli"]


def car(folder: Path, name: str):
    """The ten pack signals, the alarm level and each row's day, counted over the days that occur."""
    log = pd.read_csv(
        folder / f"baticm_{name}.csv.gz", usecols=[*PACK_SIGNALS, "tboxTime", "BMSWarningInformation"]
    )
    spread = (log.BMSCellVoltageMax - log.BMSCellVoltageMin).round(6)
    X = np.column_stack([log[PACK_SIGNALS].to_numpy(float), spread])
    return X, log.BMSWarningInformation.to_numpy(int), pd.factorize(log.tboxTime.str[:10])[0]


def uci(folder: Path, file: str):
    table = pd.read_csv(folder / file).drop(columns="sequence_name", errors="ignore")
    return table.drop(columns="class").to_numpy(float), table["class"].to_numpy()


def folds(X, y, seed=0):
    split = StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y)
    return [(X[train], y[train], X[test], y[test]) for train, test in split]


def day_masks(name: str, y, day, seed=None):
    """The training and the test rows. Every third day is a test day; with a seed, a random third."""
    scored = (y != 3) | (name != "car4")  # its one thermal runaway cannot be on both sides
    if seed is not None:
        day = np.random.default_rng(seed).permutation(day.max() + 1)[day]
    return scored & (day % 3 != 2), scored & (day % 3 == 2)


def day_split(folder: Path, name: str, seed=None):
    X, y, day = car(folder, name)
    train, test = day_masks(name, y, day, seed)
    return X[train], y[train], X[test], y[test]


def splits(folder: Path, name: str):
    """A list of (training X, training y, test X, test y)."""
    if name.startswith("car"):
        return [day_split(folder, name)]
    if name in ("shuttle", "pendigits"):
        return [(*uci(folder, f"{name}_train.csv.gz"), *uci(folder, f"{name}_test.csv.gz"))]
    return folds(*uci(folder, f"{name}.csv"))


def tree_predictions(train, y, test, seeds=5):
    return [DecisionTreeClassifier(random_state=seed).fit(train, y).predict(test) for seed in range(seeds)]


def macro_f1(truth, predictions):
    """Over the classes that the test rows hold."""
    classes = np.unique(truth)
    return float(np.mean([f1_score(truth, each, labels=classes, average="macro") for each in predictions]))


def cut_count(model):
    return sum(map(len, model.cuts))


def score(parts, fit=None):
    """Mean macro-F1 of a default tree over splits and five seeds, and mean cuts. No `fit`: raw values."""
    results = []
    for X, y, test_X, test_y in parts:
        model = fit and fit(X, y)
        train, test = (model.transform(X), model.transform(test_X)) if model else (X, test_X)
        results.append((macro_f1(test_y, tree_predictions(train, y, test)), cut_count(model) if model else 0))
    return tuple(np.mean(results, axis=0).tolist())
