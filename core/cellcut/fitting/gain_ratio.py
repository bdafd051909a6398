"""The `gain-ratio` and `entropy` methods: one selection with two sets of settings."""

from cellcut.fitting.candidates import table_candidates
from cellcut.fitting.selection import Selection, cuts_by_column
from cellcut.fitting.table import Found, Report, Table


def gain_ratio(
    table: Table, report: Report, *, h_stop: float = 0.05, scope: str = "joint", max_bins: int | None = None
) -> Found:
    return _select(table, report, True, h_stop, scope, max_bins)


def entropy(
    table: Table, report: Report, *, h_stop: float = 0.0, scope: str = "joint", max_bins: int | None = None
) -> Found:
    return _select(table, report, False, h_stop, scope, max_bins)


def _select(
    table: Table, report: Report, ratio: bool, h_stop: float, scope: str, max_bins: int | None
) -> Found:
    signals = table_candidates(table, bitmap=ratio)
    found = Found([], sum(map(len, signals)))
    selection = Selection(signals, table.y, ratio=ratio, max_bins=max_bins)
    trace = [selection.entropy()]
    while trace[-1] >= h_stop and (cut := selection.best(selection.gains())):
        selection.take(cut)
        trace.append(selection.entropy())
        report(f"{len(selection.chosen)} cuts, entropy {trace[-1]:.3f}")
    found.cuts = cuts_by_column(signals, selection.chosen)
    order = [[column, *signals[column].cuts([number])] for column, number in selection.chosen]
    found.notes = {"entropy": [round(value, 12) for value in trace], "order": order}
    if trace[0] < h_stop:
        found.notes["reason"] = f"the labels' entropy, {trace[0]:.3g} bits, is already under h_stop={h_stop}"
    return found
