"""Drops the embedded store's idle days a slice at a time, so that no batch waits for a whole day to go."""

import sqlite3
import time

from blocksight_transformer.history.store import HASH_BITS, RETENTION_SECONDS

_SLICES = 1024
_SWEEP_SECONDS = 0.005
_RECHECK_SECONDS = 3600

# `days.swept` is how many slices of the hash space have been cleared of that day.
_IDLE = "(written < :cutoff OR swept > 0)"
_DUE = f"SELECT day FROM days WHERE {_IDLE} AND swept = :slice"


class Expiry:
    """One connection's schedule. What has been swept is kept in the file, so any process can carry on."""

    def __init__(self) -> None:
        self._renewed: set[int] = set()
        self._checked_at = 0.0
        self._sweeping = False

    def run(self, database: sqlite3.Connection, days: set[int]) -> None:
        """Renew the days that a batch is about to write, and sweep a little. Call inside its transaction."""
        now = time.time()
        if abs(now - self._checked_at) > _RECHECK_SECONDS:
            self._renewed, self._checked_at, self._sweeping = set(), now, True
        for day in days - self._renewed:
            _renew(database, day, now)
        self._renewed |= days
        if self._sweeping:
            stop_at = time.monotonic() + _SWEEP_SECONDS
            while self._sweeping and time.monotonic() < stop_at:
                self._sweeping = _sweep_slice(database, now - RETENTION_SECONDS)


def _renew(database: sqlite3.Connection, day: int, now: float) -> None:
    if database.execute("SELECT 1 FROM days WHERE day = ? AND swept > 0", (day,)).fetchone():
        # Half of a day would count some rows twice and others never, so it starts afresh.
        _forget_rows(database, day, 0, _SLICES)
        database.execute("DELETE FROM tallies WHERE key & 65535 = ?", (day,))
    database.execute("INSERT OR REPLACE INTO days VALUES (?, ?, 0)", (day, now))


def _sweep_slice(database: sqlite3.Connection, cutoff: float) -> bool:
    """Return whether there was anything to sweep."""
    (index,) = database.execute(f"SELECT min(swept) FROM days WHERE {_IDLE}", {"cutoff": cutoff}).fetchone()
    if index is None:
        return False
    width = (1 << 63) // _SLICES
    values = {"cutoff": cutoff, "slice": index, "first": index * width, "last": (index + 1) * width - 1}
    for (day,) in database.execute(_DUE, values).fetchall():
        _forget_rows(database, day, index, index + 1)
    database.execute(
        f"DELETE FROM tallies WHERE key BETWEEN :first AND :last AND key & 65535 IN ({_DUE})", values
    )
    database.execute(f"UPDATE days SET swept = swept + 1 WHERE day IN ({_DUE})", values)
    database.execute("DELETE FROM days WHERE swept = ?", (_SLICES,))
    return True


def _forget_rows(database: sqlite3.Connection, day: int, first_slice: int, end_slice: int) -> None:
    start, width = day << HASH_BITS, (1 << HASH_BITS) // _SLICES
    bounds = (start + first_slice * width, start + end_slice * width)
    database.execute("DELETE FROM seen WHERE key >= ? AND key < ?", bounds)
