"""The daemon's refit decision: which extra cuts to add to a deployed model, and whether to adopt them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cellcut.fitting.auto import choose
from cellcut.fitting.table import Table, as_classes, as_matrix, codes_of
from cellcut.fitting.tree import class_scores, cross_predict


class Verdict(NamedTuple):
    adopt: bool
    extra: list[tuple[float, ...]]  # the extras to use from now on: the current ones unless `adopt`
    reason: str


def refine(
    X: Any,
    y: Any,
    held_out: Any,
    fixed: Sequence[Sequence[float]],
    current: Sequence[Sequence[float]],
    max_extra: int,
) -> Verdict:
    matrix = as_matrix(X)
    classes, labels = as_classes(y, len(matrix))
    known = classes >= 0
    matrix, classes, held = matrix[known], classes[known], np.asarray(held_out, bool)[known]
    kept = [tuple(cuts) for cuts in current]
    if len(labels) < 2 or held.all() or not held.any():
        return Verdict(False, kept, "one class, or too few rows")
    found = choose(
        Table(matrix[~held], classes[~held], len(labels)), lambda text: None, None, fixed, max_extra
    )
    new = [tuple(cut for cut in cuts if cut not in own) for cuts, own in zip(found.cuts, fixed)]
    scores = []
    for extra in (kept, new):
        codes = codes_of(matrix, [sorted({*a, *b}) for a, b in zip(fixed, extra)])
        trial = cross_predict(codes, classes, held.astype(np.intp) - 1, len(labels))
        scores.append(class_scores(classes, trial.predicted, len(labels)))
    adopt = bool(scores[1].mean() > scores[0].mean() + 0.02 and (scores[1] > scores[0] - 0.05).all())
    return Verdict(
        adopt, new if adopt else kept, f"held-out score {scores[0].mean():.3f} -> {scores[1].mean():.3f}"
    )
