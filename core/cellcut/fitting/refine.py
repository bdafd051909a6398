"""The daemon's refit decision: which extra cuts to add to a deployed model, and whether to adopt them.

The proposal depends only on the rows and the fixed cuts, never on the current extras. So the same rows
give the same proposal again, and it is adopted once.
"""

from typing import Any, NamedTuple

import numpy as np

from cellcut.errors import InputError
from cellcut.fitting.auto import choose, stretches
from cellcut.fitting.table import Cuts, Floats, Ints, Mask, Table, as_classes, as_matrix, codes_of
from cellcut.fitting.tree import class_scores, predict_held_out

MIN_ROWS = 20  # on each side of the split
MIN_GAIN = 0.02  # in macro-F1,
STANDARD_ERRORS = 2.0  # and this many times its uncertainty, unless one class gains
FOUND_GAIN, FOUND_ROWS = 0.3, 3  # this much F1, and this many more rows recognized
MAX_LOSS = 0.05  # in any one class's F1
PARTS = 8  # of the held-out rows, for that uncertainty


class Verdict(NamedTuple):
    adopt: bool
    extra: list[tuple[float, ...]]  # the extras to use from now on: the current ones unless `adopt`
    reason: str


def refine(X: Any, y: Any, held_out: Any, fixed: Cuts, current: Cuts, max_extra: int) -> Verdict:
    """Choose up to `max_extra` cuts on the rows not `held_out`, and judge them on the rows that are."""
    matrix, held = as_matrix(X), np.asarray(held_out, bool)
    classes, labels = as_classes(y, len(matrix))
    if held.shape != classes.shape or not len(fixed) == len(current) == matrix.shape[1]:
        raise InputError("`held_out` needs one entry for each row, `fixed` and `current` one for each column")
    if not (known := classes >= 0).all():
        matrix, classes, held = matrix[known], classes[known], held[known]
    extras = [tuple(own) for own in current]

    def refuse(reason: str) -> Verdict:
        return Verdict(False, extras, reason)

    if max_extra < 1:
        return refuse("no extra cuts are allowed")
    if len(labels) < 2:
        return refuse("the rows hold only one class" if labels else "no row has a label")
    if min(held.sum(), (~held).sum()) < MIN_ROWS or min(np.ptp(classes[held]), np.ptp(classes[~held])) == 0:
        return refuse(f"too few rows: fitting and judging each need {MIN_ROWS}, of two classes or more")
    fixed = [sorted(set(own)) for own in fixed]
    found = choose(Table(matrix, classes, len(labels)).only(~held), lambda _: None, fixed, max_cuts=max_extra)
    proposal = [tuple(cut for cut in new if cut not in own) for new, own in zip(found.cuts, fixed)]
    if not any(proposal):
        return refuse("no extra cut helps")
    if proposal == extras:
        return refuse("the best extra cuts are already in use")

    before, after = (_predict(matrix, classes, held, fixed, extra) for extra in (extras, proposal))
    judged = np.bincount(classes[held], minlength=len(labels)) > 0
    old, new = (class_scores(classes, predicted, len(labels), held) for predicted in (before, after))
    gain = new[judged].mean() - old[judged].mean()
    error = _standard_error(classes[held], before[held], after[held], judged)
    scores = f"held-out macro-F1 {old[judged].mean():.3f} -> {new[judged].mean():.3f} (+-{error:.3f})"
    # A rare fault has too few stretches for a small error, but chance does not pick its rows from the rest.
    hits = [np.bincount(classes, held & (predicted == classes)) for predicted in (before, after)]
    found_out = ((new - old >= FOUND_GAIN) & (hits[1] - hits[0] >= FOUND_ROWS)).any()
    if gain < MIN_GAIN or (gain < STANDARD_ERRORS * error and not found_out):
        return refuse(f"{scores}: not clearly better")
    # A class with no held-out rows can only be judged on the rows that the tree learned from.
    for score, predicted in ((old, before), (new, after)):
        score[~judged] = class_scores(classes, predicted, len(labels), held | ~judged[classes])[~judged]
    for label, was, now in zip(labels, old, new):
        if now < was - MAX_LOSS or now == 0 < was:
            return refuse(f"{scores}, but class {label!r} falls from {was:.2f} to {now:.2f}")
    return Verdict(True, proposal, f"{scores} with {sum(map(len, proposal))} extra cuts")


def _predict(X: Floats, y: Ints, held: Mask, fixed: Cuts, extra: Cuts) -> Ints:
    together = (sorted({*own, *more}) for own, more in zip(fixed, extra))
    codes = [codes_of(values, cuts) for values, cuts in zip(X.T, together)]
    return predict_held_out(codes, y, held)


def _standard_error(y: Ints, before: Ints, after: Ints, judged: Mask) -> float:
    """Of the gain in macro-F1, by a jackknife over stretches: neighbouring rows are not separate evidence."""
    parts = stretches(y, PARTS)
    gains = []
    for part in range(PARTS):
        old, new = (class_scores(y, predicted, len(judged), parts != part) for predicted in (before, after))
        gains.append((new - old)[judged].mean())
    return float(np.std(gains) * np.sqrt(PARTS - 1))
