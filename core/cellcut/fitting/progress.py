"""A line on the terminal that shows a long fit is alive."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cellcut.fitting.table import Report

DELAY_SECONDS = 1.0  # shorter fits stay silent


@contextmanager
def reporting(method: str, progress: Report | None) -> Iterator[Report]:
    """The caller's `progress` if there is one, else tqdm on a terminal, else nothing."""
    if progress is not None or sys.stderr is None or not sys.stderr.isatty():
        yield progress or (lambda _: None)
        return
    from tqdm import tqdm

    with tqdm(
        desc=method, bar_format="{desc} [{elapsed}]", delay=DELAY_SECONDS, leave=False, miniters=1
    ) as bar:

        def report(text: str) -> None:
            bar.set_description_str(f"{method}: {text}", refresh=False)
            bar.update()

        yield report
