"""Learn cuts from labelled rows."""

from collections.abc import Callable, Sequence
from typing import Any

from cellcut.fitting.auto import auto
from cellcut.fitting.gain_ratio import entropy, gain_ratio
from cellcut.fitting.table import Found, Report, Table, as_classes, as_matrix, column_names
from cellcut.model import Model, Signal

_METHODS: dict[str, Callable[..., Found]] = {"auto": auto, "gain-ratio": gain_ratio, "entropy": entropy}
METHODS = tuple(_METHODS)


def fit(
    X: Any,
    y: Any,
    method: str = "auto",
    *,
    names: Sequence[str] | None = None,
    progress: Report | None = None,
    **options: Any,
) -> Model:
    matrix = as_matrix(X, names)
    names = names or column_names(X) or [f"x{column}" for column in range(matrix.shape[1])]
    classes, labels = as_classes(y, len(matrix))
    table = Table(matrix[classes >= 0], classes[classes >= 0], len(labels))
    found = _METHODS[method](table, progress or (lambda text: None), **options)
    details = {"method": method, "rows": len(table.y), "candidates": found.candidates, **found.notes}
    if not any(found.cuts):
        details.setdefault("reason", "no cut tells the classes apart")
    return Model(
        tuple(Signal(name, learned=tuple(cuts)) for name, cuts in zip(names, found.cuts)),
        labels,
        "supervised",
        details,
    )
