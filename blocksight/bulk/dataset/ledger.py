"""Which input files a dataset already holds. Without it a run is slower, and still adds no row twice."""

import sqlite3
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from blocksight.core.errors import InvalidInputError

FORMAT_VERSION = 1

# A run writes one part for each of its partitions about once a minute. Those parts are a span.
_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS reads (
        input TEXT, span TEXT, rows INTEGER, done INTEGER, PRIMARY KEY (input, span)
    );
    CREATE TABLE IF NOT EXISTS parts (path TEXT PRIMARY KEY, span TEXT);
    CREATE TEMP TABLE skipped (input TEXT PRIMARY KEY);
    PRAGMA user_version = {FORMAT_VERSION};
"""


class Taken(NamedTuple):
    """How much of a file is in the dataset."""

    rows: int = 0
    done: bool = False


class Ledger:
    def __init__(self, path: Path | None, dataset: Path) -> None:
        """With no path it is empty, and stores nothing."""
        self._database = sqlite3.connect(path or "")
        if (found := self._database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise InvalidInputError(f"the dataset {dataset} has the newer format {found}: upgrade blocksight")
        self._database.executescript(_SCHEMA)
        parts = self._database.execute("SELECT span, path FROM parts")
        # If someone deleted a part, the files that it came from are missing again.
        gone = [(span, part) for span, part in parts if not (dataset / part).exists()]
        with self._database:
            self._database.executemany(
                "UPDATE reads SET rows = 0, done = 0 WHERE input IN (SELECT input FROM reads WHERE span = ?)",
                {(span,) for span, _ in gone},
            )
            self._database.executemany("DELETE FROM parts WHERE span = ? AND path = ?", gone)

    def taken(self, key: str) -> Taken:
        query = "SELECT ifnull(max(rows), 0), ifnull(max(done), 0) FROM reads WHERE input = ?"
        return Taken(*self._database.execute(query, [key]).fetchone())

    def spans_made_of(self, keys: Iterable[str]) -> set[str]:
        """The spans that hold only rows which a run over these files will skip."""
        with self._database:
            skipped = ([key] for key in keys if any(self.taken(key)))
            self._database.executemany("INSERT OR IGNORE INTO skipped VALUES (?)", skipped)
        query = "SELECT span FROM reads GROUP BY span HAVING min(input IN skipped)"
        return {span for (span,) in self._database.execute(query)}

    def add(self, span: str, reads: Mapping[str, Taken], parts: Collection[str]) -> None:
        with self._database:
            # A file that turned out to be damaged is read again from its start.
            again = [[key] for key, taken in reads.items() if not any(taken)]
            self._database.executemany("UPDATE reads SET rows = 0, done = 0 WHERE input = ?", again)
            rows = [(key, span, *taken) for key, taken in reads.items()]
            self._database.executemany("INSERT INTO reads VALUES (?, ?, ?, ?)", rows)
            self._database.executemany("INSERT INTO parts VALUES (?, ?)", [(part, span) for part in parts])

    def close(self) -> None:
        self._database.close()
