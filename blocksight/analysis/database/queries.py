"""Asks an open database for rows, counts and the measurements behind them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import duckdb
import pyarrow

from blocksight.analysis.database.corrections import Corrections
from blocksight.analysis.database.counts import COUNTS_SQL, Counts
from blocksight.analysis.database.partitions import Skipped
from blocksight.analysis.ooni import explorer_link
from blocksight.core.files.sources import Source
from blocksight.core.selection import Selection


class MeasurementDetails(NamedTuple):
    measurement_uid: str | None
    report_id: str | None
    input: str | None
    measurement_start_time: str | None
    reason: str
    probability: float | None

    @property
    def link(self) -> str | None:
        """The measurement in OONI Explorer."""
        return explorer_link(self.measurement_uid, self.report_id, self.input)


@dataclass
class Database:
    connection: duckdb.DuckDBPyConnection
    sources: Sequence[Source]
    selection: Selection
    corrections: Corrections
    cautions: list[str]
    """What loading left out or had to decide, in sentences for the user."""
    skipped: Skipped = field(default_factory=Skipped)
    """The parts of a dataset that were not read, since they are of other countries."""

    def rows(self, query: str, parameters: object = None) -> list[tuple[Any, ...]]:
        return self.connection.execute(query, parameters).fetchall()

    def counts(self, keys: Sequence[str], where: str = "true") -> dict[tuple[Any, ...], Counts]:
        """Outcomes by `keys`, in their order. Both arguments are SQL, and never a measurement's text."""
        listed = ", ".join([*keys, COUNTS_SQL])
        rows = self.rows(f"SELECT {listed} FROM results WHERE {where} GROUP BY ALL ORDER BY ALL")
        return {row[: len(keys)]: Counts(*row[len(keys) :]) for row in rows}

    def register(self, name: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """Make rows of text a table that queries can name."""
        cells = {column: [row[place] for row in rows] for place, column in enumerate(columns)}
        schema = pyarrow.schema(dict.fromkeys(columns, pyarrow.string()))
        self.connection.register(name, pyarrow.table(cells, schema))

    def measurements(self, ids: Iterable[int]) -> dict[int, MeasurementDetails]:
        """The names, reason and link of each row, by `id`."""
        self.connection.register("wanted", pyarrow.table({"id": pyarrow.array(list(ids), pyarrow.int64())}))
        columns = ", ".join(MeasurementDetails._fields)
        rows = self.rows(f"SELECT id, {columns} FROM details SEMI JOIN wanted USING (id)")
        return {row[0]: MeasurementDetails(*row[1:]) for row in rows}
