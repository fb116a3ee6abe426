"""Loads results into DuckDB, where each measurement gets one row and its outcome."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from blocksight.analysis.database.corrections import apply_labels
from blocksight.analysis.database.names import create_lookups
from blocksight.analysis.database.queries import Database
from blocksight.analysis.database.staging import stage
from blocksight.analysis.database.times import PLAIN_TIME, RECEIVED, possible_time, read_respelt_times
from blocksight.analysis.ooni import FROM_OONI_SQL
from blocksight.core.cpus import usable_cpus
from blocksight.core.errors import InvalidInputError, UnavailableError
from blocksight.core.files.sources import Source
from blocksight.core.labels import Labels, read_labels
from blocksight.core.results.read import read_origin
from blocksight.core.selection import Selection
from blocksight.core.wording import count_of, some_of

# Past this, DuckDB works in the temporary folder. Each thread needs a share of it.
_MEMORY_LIMIT, _MAX_THREADS = "700MB", 4
_ROWS_WITH_SOME_OK = 100


@contextmanager
def open_results(
    sources: Sequence[Source],
    selection: Selection | None = None,
    labels: Sequence[Path] = (),
    *,
    is_slice: bool = False,
) -> Iterator[Database]:
    """A slice is a part of a watcher's results, which the labels need not be about."""
    label_files = [read_labels(path) for path in labels]
    with scratch_database() as (connection, folder):
        stage(connection, sources, folder)
        yield _load(connection, sources, selection or Selection(), label_files, is_slice)


@contextmanager
def scratch_database(memory_limit: str = _MEMORY_LIMIT) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """An empty database, and the temporary folder that it spills into."""
    with TemporaryDirectory(prefix="blocksight-") as folder:
        settings: dict[str, Any] = {
            # Left alone, DuckDB downloads extensions when it wants them and spills into the working folder.
            "autoinstall_known_extensions": False,
            "temp_directory": folder,
            "memory_limit": memory_limit,
            "threads": min(usable_cpus(), _MAX_THREADS),
        }
        try:
            with duckdb.connect(config=settings) as connection, _interruptible(connection):
                connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
                connection.execute("SET enable_external_file_cache = false")
                yield connection, Path(folder)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            cause = str(error).partition("\n")[0]
            raise UnavailableError(
                f"cannot work through these results ({cause}); is there room in {Path(folder).parent}? "
                "TMPDIR names another folder"
            ) from None


@contextmanager
def _interruptible(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """DuckDB turns Ctrl-C into a RuntimeError, and leaves its other threads at work."""
    try:
        yield
    except RuntimeError as error:
        if str(error) != "Query interrupted":
            raise
        connection.interrupt()
        raise KeyboardInterrupt from None


def _load(
    connection: duckdb.DuckDBPyConnection,
    sources: Sequence[Source],
    selection: Selection,
    label_files: Sequence[Labels],
    is_slice: bool,
) -> Database:
    if not connection.execute("SELECT id FROM stored LIMIT 1").fetchall():
        raise InvalidInputError("there are no results in those files")
    read_respelt_times(connection, sources)
    lookups = create_lookups(connection, selection)
    connection.execute(
        _sql("measurements.sql").format(
            lookups=lookups, plain_time=PLAIN_TIME, received=RECEIVED, from_ooni=FROM_OONI_SQL
        )
    )
    connection.execute(_sql("copies.sql"))
    # Only now, since copies of a measurement are found by the time that its probe gave it.
    possible = possible_time("time", "received", datetime.now(UTC))
    connection.execute(f"UPDATE measurements SET time = {possible} WHERE time IS DISTINCT FROM {possible}")
    connection.execute(_sql("views.sql").format(in_period=_in_period(selection)))
    connection.execute(_sql("failing.sql"))
    corrections = apply_labels(connection, label_files, must_match=not is_slice)
    connection.execute(_sql("details.sql"))
    return Database(
        connection,
        sources,
        selection,
        corrections,
        [*_copies(connection), *corrections.warnings, *_one_sided(connection, sources)],
    )


def _sql(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _in_period(selection: Selection) -> str:
    bounds = {">=": selection.since, "<": selection.until}
    return " AND ".join(f"time {sign} '{day}'" for sign, day in bounds.items() if day) or "true"


def _one_sided(connection: duckdb.DuckDBPyConnection, sources: Sequence[Source]) -> list[str]:
    """Only Parquet says that it was filtered by verdict; elsewhere the lack of any `ok` hints at it."""
    [(rows, loaded)] = connection.execute(
        "SELECT count(*), bool_or(verdict = 'ok') FROM measurements"
    ).fetchall()
    harm = "rates, grades and dates mislead: they need the other verdicts too."
    if filtered := [source.name for source in sources if read_origin(source).verdicts]:
        return [f"'classify --verdict' made {some_of(filtered)}, so {harm}"]
    if rows >= _ROWS_WITH_SOME_OK and not loaded:
        return [f"No result is ok. If 'classify --verdict' made these, {harm}"]
    return []


def _copies(connection: duckdb.DuckDBPyConnection) -> list[str]:
    [(copies, disputed)] = connection.execute("""
        SELECT count(*), count(DISTINCT winner) FILTER (disagrees)
        FROM losers WHERE winner IN (SELECT id FROM results)
    """).fetchall()
    cautions = {
        f"Counted once: {count_of(copies, 'row')} repeating a measurement.": copies,
        f"Runs disagree on the verdict of {count_of(disputed, 'measurement')}. The newer release wins, then "
        "the run with fingerprints, then the verdict that claims less: ok, down, unknown, blocked.": disputed,
    }
    return [text for text, due in cautions.items() if due]
