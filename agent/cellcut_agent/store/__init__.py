"""Everything that must outlive the process, changed one transaction at a time.

When the disk is full, the store frees its reserve and lowers the spool's cap to what fits. If that is not
enough it carries on in memory, says so, and moves back to the disk once there is room.
"""

import contextlib
import logging
import sqlite3
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from cellcut_agent.store.buffer import Buffer
from cellcut_agent.store.database import Database, cannot_write
from cellcut_agent.store.folder import Folder
from cellcut_agent.store.journal import Journal
from cellcut_agent.store.spool import Spool

log = logging.getLogger(__name__)

SMALLEST_SQUEEZED_SPOOL = 1 << 18
RETRY_SECONDS = 30

T = TypeVar("T")


class Store:
    def __init__(self, folder: Folder | None) -> None:
        """With no folder, the store lives in memory."""
        self.folder = folder
        self.squeezed_to: int | None = None  # the spool's cap while the disk is full
        self.in_memory = False  # although it should be on disk
        self._disk: sqlite3.Connection | None = None  # to go back to
        self._retry_at = 0.0
        self.db, damaged = self._open(folder) if folder else (Database.in_memory(), False)
        self.spool, self.journal, self.buffer = Spool(self.db), Journal(self.db), Buffer(self.db)
        self._saved_drops = self.db.get("drops", dict[str, int]) or {}
        self.drops = Counter(self._saved_drops)  # since the store was made
        if damaged:
            self.drops["store_damaged"] += 1

    def _open(self, folder: Folder) -> tuple[Database, bool]:
        for _ in range(2):
            try:
                opened = Database.open(folder.path, folder.used_before)
            except sqlite3.Error as error:
                if not cannot_write(error):
                    raise
                folder.release()
            else:
                with contextlib.suppress(OSError):
                    folder.save_identity()
                folder.reserve()
                return opened
        log.error("the disk is too full to open the store: data stays in memory until the next start")
        self.in_memory = True
        return Database.in_memory(), False

    @property
    def problems(self) -> list[str]:
        return ["store_in_memory"] if self.in_memory else ["disk_full"] if self.squeezed_to else []

    def transact(self, work: Callable[[], T], now: float, wall: float) -> T:
        """Run `work` in a transaction, which also deletes delivered messages. It may run more than once."""
        if self.squeezed_to and now >= self._retry_at:
            self._retry_at = now + RETRY_SECONDS
            self._return_to_disk()
        while True:
            try:
                return self._attempt(work)
            except sqlite3.Error as error:
                if not cannot_write(error) or self.in_memory or not self.folder:
                    raise
                self._retry_at = now + RETRY_SECONDS
                if not self._make_room(self.folder, wall):
                    self._move_to_memory(error)

    def close(self) -> None:
        for connection in (self.db.connection, self._disk, self.folder):
            if connection:
                connection.close()

    def _attempt(self, work: Callable[[], T]) -> T:
        drops = self.drops.copy()
        try:
            with self.db.transaction():
                self.spool.remove(self.spool.delivered)
                result = work()
                if self.drops != self._saved_drops:
                    self.db.set("drops", dict(self.drops))
        except sqlite3.Error:
            self.drops = drops
            for part in (self.spool, self.journal, self.buffer):
                part.reload()
            raise
        self.spool.delivered.clear()
        self._saved_drops = dict(self.drops)
        return result

    def _make_room(self, folder: Folder, wall: float) -> bool:
        """Says whether another attempt on the disk is worth making."""
        if self.squeezed_to == SMALLEST_SQUEEZED_SPOOL:
            return False
        if not self.squeezed_to:
            log.error("the disk is full: the oldest frames will be dropped to make room for new ones")
        cap = self.squeezed_to = max(
            min(self.spool.size, self.squeezed_to or 2**62) * 7 // 8, SMALLEST_SQUEEZED_SPOOL
        )
        folder.release()
        try:
            self.db.run("PRAGMA wal_checkpoint(TRUNCATE)")
            while self.spool.size > cap:  # in steps, since deleting needs room in the log too
                before = self.spool.size
                self._attempt(lambda: self._shed(cap, wall))
                if self.spool.size >= before:
                    break
        except sqlite3.Error as error:
            if not cannot_write(error):
                raise
            return False
        return True

    def _shed(self, cap: int, wall: float) -> None:
        target = max(cap, self.spool.size - SMALLEST_SQUEEZED_SPOOL)
        self.drops.update(self.spool.shrink(target, "disk_full", wall))

    def _move_to_memory(self, cause: sqlite3.Error) -> None:
        log.error("cannot write the store (%s): new data stays in memory, and a restart would lose it", cause)
        memory = sqlite3.connect(":memory:", isolation_level=None)
        self.db.connection.backup(memory)
        self._disk, self.db.connection, self.in_memory = self.db.connection, memory, True

    def _return_to_disk(self) -> None:
        if not self.folder or not self.folder.reserve():
            return
        if self._disk:
            try:
                self.db.connection.backup(self._disk)
            except sqlite3.Error:
                return
            self.db.connection.close()
            self.db.connection, self._disk, self.in_memory = self._disk, None, False
        self.squeezed_to = None
        log.info("the disk has room again")
