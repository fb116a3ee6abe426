"""Counts by any keys: the table of `--by`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from blocksight.analysis.categories import Categories
from blocksight.analysis.database import Counts, Database
from blocksight.analysis.database.counts import COUNTS_SQL
from blocksight.analysis.report.findings import Kind
from blocksight.core.errors import InvalidInputError

_KIND = "if(is_app, 'app', 'site')"
_KEYS = {
    "country": "country",
    "network": "network",
    "resolver": "resolver",
    "site": "site",
    "kind": _KIND,
    "category": "if(is_app, 'app', coalesce(categories.code, ''))",
    "mechanism": "mechanism",
    "hour": "date_trunc('hour', time)",
    "day": "day",
    "week": "date_trunc('week', day)::DATE",
}
SIGNATURE = "signature"
_BATCH_ROWS = 10_000


@dataclass(frozen=True, slots=True)
class Group:
    values: tuple[Any, ...]
    """One for each key."""
    counts: Counts
    kind: Kind | None
    """None unless `site` is a key."""


def parse_keys(by: str | Iterable[str] | None) -> list[str]:
    listed = [by] if isinstance(by, str) else by or []
    keys = list(dict.fromkeys(key.strip().lower() for each in listed for key in each.split(",")))
    if not set(keys) <= set(_KEYS) and keys != [SIGNATURE]:
        raise InvalidInputError(f"--by takes any of {','.join(_KEYS)}; or {SIGNATURE} alone.")
    return keys


class Groups:
    """In the order of the keys, with apps last. There can be millions, so they stay in the database."""

    def __init__(self, database: Database, keys: Sequence[str], categories: Categories) -> None:
        self._database, self._keys = database, len(keys)
        sites = database.rows("SELECT DISTINCT country, site FROM results") if "category" in keys else []
        known = [(*site, category.code) for site in sites if (category := categories.of(*site))]
        database.register("categories", ["code_country", "code_site", "code"], known)
        join = "LEFT JOIN categories ON code_country = country::VARCHAR AND code_site = site::VARCHAR"
        database.connection.execute(f"""
            CREATE OR REPLACE TABLE groups AS
            SELECT {"is_app" if "site" in keys else "NULL"} AS app,
                {", ".join(f"{_KEYS[key]} AS by_{key}" for key in keys)}, {COUNTS_SQL}
            FROM results {join if "category" in keys else ""}
            WHERE outcome != 'error' GROUP BY ALL ORDER BY ALL
        """)

    def __iter__(self) -> Iterator[Group]:
        kinds: dict[bool | None, Kind] = {True: "app", False: "site"}
        with self._database.connection.cursor() as cursor:
            cursor.execute("FROM groups")
            while rows := cursor.fetchmany(_BATCH_ROWS):
                for is_app, *row in rows:
                    values = tuple(map(_in_utc, row[: self._keys]))
                    yield Group(values, Counts(*row[self._keys :]), kinds.get(is_app))


def _in_utc(value: object) -> object:
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) else value
