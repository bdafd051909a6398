"""Rows that are acknowledged but not in a frame yet.

Each commit appends one record, however many vehicles it touches. When most of the journal is rows that
have since been framed, it is replaced by a snapshot of the rest.
"""

from collections.abc import Callable

from cellcut_agent.pipeline import Unframed
from cellcut_agent.store.database import Database

SLACK_ROWS = 512


class Journal:
    def __init__(self, database: Database) -> None:
        self._db = database
        self.reload()

    def reload(self) -> None:
        self._last_id = self._db.run("SELECT max(id) FROM journal").fetchone()[0] or 0
        self._written = 0
        self._live: dict[str, int] = {}
        self._live_rows = 0
        self._stale = True  # the counts above are unknown

    def read(self) -> tuple[str, list[Unframed]]:
        """What an earlier run left, and the fingerprint of the signals that it was read for."""
        left: dict[str, Unframed] = {}
        layout = ""
        for record, changes in self._db.select("journal", list[Unframed], "ORDER BY id"):
            layout = record[1]
            for change in changes:
                if not change.replace and change.vehicle in left:
                    change.rows = left[change.vehicle].rows + change.rows
                left[change.vehicle] = change
        return layout, [unframed for unframed in left.values() if unframed.rows or unframed.draft]

    def write(self, layout: str, changes: list[Unframed], everything: Callable[[], list[Unframed]]) -> None:
        self._count(changes)
        if self._stale or self._written > 2 * self._live_rows + SLACK_ROWS:
            self._db.run("DELETE FROM journal")
            self._written, self._live, self._live_rows, self._stale = 0, {}, 0, False
            changes = everything()
            self._count(changes)
        if changes:
            self._last_id += 1
            self._db.put("journal", (self._last_id, layout), changes)

    def _count(self, changes: list[Unframed]) -> None:
        for change in changes:
            before = self._live.get(change.vehicle, 0)
            after = self._live[change.vehicle] = len(change.rows) + (0 if change.replace else before)
            self._live_rows += after - before
            self._written += len(change.rows) or 1
