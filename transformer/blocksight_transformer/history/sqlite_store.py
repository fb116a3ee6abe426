"""The embedded store: one SQLite file that threads and processes share."""

import sqlite3
import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

import msgspec

from blocksight.core.errors import UnavailableError
from blocksight_transformer.history.sqlite_expiry import Expiry
from blocksight_transformer.history.store import (
    FORMAT_VERSION,
    HASH_BITS,
    ForeignStoreError,
    HistoryError,
    RowCount,
    Total,
    Window,
    unknown_format,
)

LOCK_WAIT_SECONDS = 5.0
_APPLICATION_ID = int.from_bytes(b"BLKS")

# Integer keys keep the tables small, and put a tally's days side by side for one range scan.
_SCHEMA = (
    "CREATE TABLE seen (key INTEGER PRIMARY KEY)",  # day << 47 | identity
    "CREATE TABLE tallies (key INTEGER PRIMARY KEY, total INTEGER NOT NULL)",  # tally << 16 | day
    "CREATE TABLE days (day INTEGER PRIMARY KEY, written REAL NOT NULL, swept INTEGER NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_BLOCKED = 1 << 32  # A total is blocked << 32 | rows, so one sum gives both.

# A batch travels as JSON: sqlite3 gives up the GIL at each row, and a busy server is slow to return it.
_KNOWN = "SELECT json_group_array(value) FROM json_each(?) AS batch JOIN seen ON seen.key = batch.value"
_REMEMBER = "INSERT OR ROLLBACK INTO seen SELECT value FROM json_each(?)"
_ADD = """INSERT OR ROLLBACK INTO tallies SELECT CAST(key AS INTEGER), value FROM json_each(?) WHERE true
    ON CONFLICT (key) DO UPDATE SET total = total + excluded.total"""
_SUM = """SELECT json_group_array((
    SELECT ifnull(sum(total), 0) FROM tallies
    WHERE tallies.key BETWEEN CAST(span.key AS INTEGER) - span.value AND CAST(span.key AS INTEGER) - 1
    )) FROM json_each(?) AS span"""


class SqliteStore:
    def __init__(self, path: Path | None, held: bool = False) -> None:
        """With no path, the store ends with the process. A held store keeps nothing until `commit`."""
        self._path = path
        self._held = held
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._expiry = Expiry()
        self._retry_at, self._failure = 0.0, ""
        with suppress(OSError, sqlite3.Error):
            self._database = self._connect()

    def exchange(self, entries: Sequence[RowCount], windows: Sequence[Window]) -> list[Total]:
        with self._lock:
            if self._held and self._failure:
                raise UnavailableError(self._failure)
            if time.monotonic() < self._retry_at:
                raise HistoryError(self._failure)
            started = time.monotonic()
            try:
                database = self._database = self._database or self._connect()
                # Nobody else reads a private database, and each commit would walk its cache.
                with nullcontext() if self._held or self._path is None else database:
                    if not database.in_transaction:
                        database.execute("BEGIN IMMEDIATE")
                    self._expiry.run(database, {entry[0] for entry in entries})
                    _record(database, entries)
                    spans = {tally << 16 | day: days for tally, day, days in windows}
                    totals = _select(database, _SUM, spans)
            except (OSError, sqlite3.Error, ForeignStoreError) as error:
                self._disconnect()
                self._failure = f"the history in {self._path or 'memory'} cannot be used: {error}"
                # After a long wait for another process, the threads queued here must not each wait as long.
                if time.monotonic() - started >= LOCK_WAIT_SECONDS:
                    self._retry_at = time.monotonic() + LOCK_WAIT_SECONDS
                # A held store has lost its earlier batches too, so its run must not go on without it.
                raise (UnavailableError if self._held else HistoryError)(self._failure) from error
        return [(total % _BLOCKED, total // _BLOCKED) for total in totals]

    def commit(self) -> None:
        with self._lock:
            try:
                if self._database is not None:
                    self._database.commit()
            except sqlite3.Error as error:
                raise UnavailableError(f"the history in {self._path} cannot be saved: {error}") from error

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database, self._expiry = None, Expiry()

    def _connect(self) -> sqlite3.Connection:
        if self._path is not None:
            if self._path.is_dir():
                raise ForeignStoreError(f"the history store must be a file, and {self._path} is a folder")
            self._path.parent.mkdir(parents=True, exist_ok=True)
        # The empty name is a private database that spills into a temporary file when it outgrows the cache.
        database = sqlite3.connect(
            self._path or "", LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            with database:
                database.execute("BEGIN IMMEDIATE")
                self._create_or_check(database)
            database.execute("PRAGMA journal_mode = WAL")
            # Under WAL this can lose the last batches to a power cut, and never breaks the file.
            database.execute("PRAGMA synchronous = NORMAL")
            database.execute("PRAGMA cache_size = -16384")
            database.execute("PRAGMA temp_store = MEMORY")
            database.execute("PRAGMA wal_autocheckpoint = 8192")
            database.execute(f"PRAGMA journal_size_limit = {64 << 20}")
        except BaseException:
            database.close()
            raise
        return database

    def _create_or_check(self, database: sqlite3.Connection) -> None:
        owner, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not owner and not tables:
            for statement in _SCHEMA:
                database.execute(statement)
        elif owner != _APPLICATION_ID:
            raise ForeignStoreError(f"{self._path} is another program's database, not a history store")
        elif version != FORMAT_VERSION:
            raise unknown_format(str(self._path), version)


def _record(database: sqlite3.Connection, entries: Sequence[RowCount]) -> None:
    fresh = {entry[0] << HASH_BITS | entry[1]: entry for entry in reversed(entries)}
    former = {entry[0] << HASH_BITS | entry[4]: key for key, entry in fresh.items()}
    for key in _select(database, _KNOWN, [*fresh, *former]):
        fresh.pop(former.get(key, key), None)
    if not fresh:
        return
    additions: dict[int, int] = {}
    for day, _, blocked, tallies, _ in fresh.values():
        amount = _BLOCKED + 1 if blocked else 1
        for tally in tallies:
            key = tally << 16 | day
            additions[key] = additions.get(key, 0) + amount
    database.execute(_REMEMBER, _parameters(list(fresh)))
    database.execute(_ADD, _parameters(additions))


def _select(database: sqlite3.Connection, query: str, batch: object) -> list[int]:
    return msgspec.json.decode(database.execute(query, _parameters(batch)).fetchone()[0], type=list[int])


def _parameters(batch: object) -> tuple[str]:
    return (msgspec.json.encode(batch).decode(),)
