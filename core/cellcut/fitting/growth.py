"""The first half of `auto`: a list of cuts, best first, that ends where the labels turn to noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellcut.fitting.candidates import Candidates, find_candidates
from cellcut.fitting.selection import Selection
from cellcut.fitting.table import TIE, Place, Report, Table

BALANCE = 1 / 3  # a row weighs its class's size to the minus this power
GAIN_SHARE = 0.5  # of the round's largest gain, for a candidate's ratio to count
FIXED_SHARE = 0.8  # of the chosen candidate's gain, for a fixed cut to be taken instead
PATIENCE = 3  # idle cuts in a row end the list
CLEAR_DROP = (
    0.1  # of the remaining entropy: such a cut is not idle, even if too few rows are left to prove it
)
BASE_LENGTH, MAX_LENGTH = 30, 128  # the list holds at most the base plus two cuts a class


@dataclass(frozen=True)
class Growth:
    cuts: list[Place]  # new ones, in the order chosen
    used: list[list[float]]  # by column, the fixed cuts that were chosen along the way
    candidates: int
    exact: bool  # they separate the classes completely, and none of them looks like chance


def grow(table: Table, report: Report, fixed: Sequence[Sequence[float]], max_bins: int | None) -> Growth:
    """Select by gain ratio, with rare classes weighted up.

    Selection starts from one block even when there are `fixed` cuts, and takes one of those whenever it does
    nearly as well as a new cut. Starting from their joint partition would hide any pattern: dozens of
    cuts leave blocks so small that most are pure by accident.
    """
    signals = [find_candidates(values, table.y, own) for values, own in zip(table.X.T, fixed)]
    sizes = np.maximum(np.bincount(table.y, minlength=table.classes), 1)
    selection = Selection(signals, table.y, ratio=True, max_bins=max_bins, class_weights=sizes**-BALANCE)
    free = {
        selection.place((column, number)): value
        for column, signal in enumerate(signals)
        for number, value in _coinciding(signal, fixed[column])
    }
    free_places = np.array(sorted(free), np.intp)
    # Neighbouring candidates give nearly the same test, so a signal counts as a few tries, not as thousands.
    tries = max(2, sum(min(len(signal), 24) for signal in signals))
    length = min(BASE_LENGTH + 2 * table.classes, MAX_LENGTH)
    entropy, new, worthwhile = selection.entropy(), 0, 0
    proofs: list[bool] = []
    while new < length and len(proofs) < min(worthwhile + PATIENCE, 2 * length):
        gains = selection.gains()
        if not (cut := selection.best(gains, GAIN_SHARE)):
            break
        if free and gains[free_places].max() >= FIXED_SHARE * gains[selection.place(cut)]:
            cut = selection.cut_at(int(free_places[gains[free_places].argmax()]))
        new += selection.place(cut) not in free
        proofs.append(_beyond_chance(*selection.evidence(cut), tries))
        selection.take(cut)
        before, entropy = entropy, selection.entropy()
        if proofs[-1] or (worthwhile and entropy < (1 - CLEAR_DROP) * before):
            worthwhile = len(proofs)
        report(f"{len(proofs)} cuts, entropy {entropy:.3f}")
    # The first of two cuts round a narrow band proves nothing alone, nor can a handful of rows prove a cut.
    paired = all(proof or later for proof, later in zip(proofs, [*proofs[1:], False]))
    exact = entropy <= TIE and (paired or len(proofs) < table.classes)
    growth = Growth([], [[] for _ in signals], sum(map(len, signals)), exact)
    for column, number in selection.chosen[: None if exact else worthwhile]:
        if (place := selection.place((column, number))) in free:
            growth.used[column].append(free[place])
        else:
            growth.cuts.append((column, signals[column].cut(number)))
    return growth


def _coinciding(signal: Candidates, cuts: Sequence[float]) -> list[tuple[int, float]]:
    """The candidates that divide the rows just as one of `cuts` does, each with that cut."""
    numbers = signal.upper.searchsorted(cuts).tolist()
    return [(at, cut) for at, cut in zip(numbers, cuts) if at < len(signal) and signal.lower[at] < cut]


def _beyond_chance(statistic: float, freedom: int, tries: int) -> bool:
    """Whether a chi-square variable exceeds `statistic` less than once in `tries` (Laurent-Massart bound)."""
    surprise = math.log(tries)
    return statistic > freedom + 2 * math.sqrt(freedom * surprise) + 2 * surprise
