"""Looks up the measurements that fix the dates of each network's part in an incident."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC
from importlib.resources import files
from typing import Any, NamedTuple

import pyarrow

from blocksight.analysis.database import Database
from blocksight.analysis.incidents.incident import Sighting

_SIGHTINGS = (
    "first_blocked",
    "last_blocked",
    "last_clean",
    "first_clean",
    "last_clean_anywhere",
    "first_clean_anywhere",
)


class SpanQuery(NamedTuple):
    """Blocked rows count from `first_hour` to `last_hour`; clean ones from `clear_since` to `until_hour`."""

    incident: int
    country: str
    site: str
    network: str
    first_hour: float
    last_hour: float
    clear_since: float
    until_hour: float


class SpanEvidence(NamedTuple):
    mechanisms: Counter[str]
    """Blocked measurements."""
    ok: int
    runs: int
    selected: bool
    first_blocked: Sighting
    last_blocked: Sighting
    last_clean: Sighting | None
    first_clean: Sighting | None
    last_clean_anywhere: Sighting | None
    """This network's last clean measurement before any network blocked."""
    first_clean_anywhere: Sighting | None
    """Its first after every network had stopped."""


def look_up(database: Database, queries: Sequence[SpanQuery]) -> list[SpanEvidence]:
    if not queries:
        return []
    columns = dict(zip(SpanQuery._fields, map(list, zip(*queries, strict=True)), strict=True))
    database.connection.register("spans", pyarrow.table(columns | {"number": list(range(len(queries)))}))
    cursor = database.connection.execute(files(__package__).joinpath("evidence.sql").read_text("utf-8"))
    names = [column[0] for column in cursor.description]
    rows = [dict(zip(names, row, strict=True)) for row in sorted(cursor.fetchall())]
    details = database.measurements({row[name]["id"] for row in rows for name in _SIGHTINGS if row[name]})

    def sighting(found: dict[str, Any], network: str) -> Sighting:
        known = details[found["id"]]
        return Sighting(found["time"].replace(tzinfo=UTC), network, known.input, known.link)

    return [
        SpanEvidence(
            Counter(row["mechanisms"]),
            row["ok"],
            row["runs"],
            row["selected"],
            *(row[name] and sighting(row[name], query.network) for name in _SIGHTINGS),
        )
        for query, row in zip(queries, rows, strict=True)
    ]
