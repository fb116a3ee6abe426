"""Gives every source the same form, a Parquet file, and puts them all in the view `stored`.

DuckDB reads a file that is as `classify` wrote it. Pipes, compressed files, tables that a spreadsheet has
changed and files with a fault go through the slower reader, which accepts more and names a fault's line.
"""

import glob
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

import duckdb
import msgspec
import pyarrow
import pyarrow.parquet

from blocksight.analysis.database.partitions import partition_of
from blocksight.core.batches import batched
from blocksight.core.files.sources import Source
from blocksight.core.result import RESULT_FORMAT_VERSION, Verdict
from blocksight.core.results.read import PARQUET_START, REQUIRED, StoredResult, read_head, read_results
from blocksight.core.results.write import replacing
from blocksight.core.tables.cells import GUARD
from blocksight.core.tables.read import field_name

_NUMBERS = ("probability", "http_status", "format_version")
_TYPES = {name: "DOUBLE" if name in _NUMBERS else "VARCHAR" for name in StoredResult.__struct_fields__}
_SCHEMA = pyarrow.schema(
    (name, pyarrow.float64() if name in _NUMBERS else pyarrow.string()) for name in _TYPES
)
_BATCH_ROWS = 20_000
_ROW_BITS = 40


def stage(connection: duckdb.DuckDBPyConnection, sources: Sequence[Source], folder: Path) -> None:
    """`file` is a source's position, and `id` holds both that and the row's number."""
    sound = _sound_parts(connection, sources)
    paths = [
        sound.get(source) or _as_parquet(connection, source, folder / f"{number}.parquet")
        for number, source in enumerate(sources)
    ]
    # An empty file supplies the columns that older results lack.
    _write([], folder / "columns.parquet")
    listed = ", ".join(map(_literal, [*paths, folder / "columns.parquet"]))
    columns = ", ".join(f"try_cast({name} AS {kind}) AS {name}" for name, kind in _TYPES.items())
    connection.execute(f"""
        CREATE VIEW stored AS
        SELECT file_index::INTEGER AS file,
            (file_index::BIGINT << {_ROW_BITS}) + file_row_number AS id, {columns}
        FROM read_parquet([{listed}], union_by_name = true, hive_partitioning = false)
    """)


def _sound_parts(connection: duckdb.DuckDBPyConnection, sources: Sequence[Source]) -> dict[Source, Path]:
    """A dataset has thousands of parts, so one query checks them all. If it fails, each is read alone."""
    parts = {source: Path(os.path.abspath(source.path)) for source in sources if partition_of(source)}
    with suppress(duckdb.Error):
        if parts and all(str(path).isprintable() for path in parts.values()):
            return parts if _is_sound(connection, *parts.values()) else {}
    return {}


def _as_parquet(connection: duckdb.DuckDBPyConnection, source: Source, scratch: Path) -> Path:
    head, path = read_head(source), Path(os.path.abspath(source.path))
    with suppress(duckdb.Error):
        if not str(path).isprintable() or source.twin:
            pass
        elif head.startswith(PARQUET_START):
            if _is_sound(connection, path):
                return path
        elif query := _text_query(head, _literal(path)):
            connection.execute(f"COPY ({query}) TO $path", {"path": str(scratch)})
            if _is_sound(connection, scratch):
                return scratch
    _write(read_results(source), scratch)
    return scratch


def _text_query(head: bytes, path: str) -> str | None:
    if head.startswith(b"{"):
        options = f"columns = {_TYPES}, format = 'newline_delimited', compression = 'uncompressed'"
        return f"SELECT * FROM read_json({path}, {options}, hive_partitioning = false)"
    names = head.partition(b"\n")[0].decode(errors="replace").rstrip("\r").split(",")
    if not set(REQUIRED) <= set(names) or any(name != field_name(name) for name in names):
        return None
    types = {name: _TYPES.get(name, "VARCHAR") for name in names}
    if len(types) < len(names):
        return None
    cells = ", ".join(
        name if name in _NUMBERS else f"{_cell_text(name)} AS {name}" for name in names if name in _TYPES
    )
    options = """auto_detect = false, header = true, quote = '"', escape = '"', compression = 'none'"""
    return f"SELECT {cells} FROM read_csv({path}, columns = {types}, {options}, hive_partitioning = false)"


def _cell_text(column: str) -> str:
    """As the slower reader gives it. Trimming is slow, so only cells that need it are trimmed."""
    text = f"if({column} LIKE ' %' OR {column} LIKE '% ', nullif(trim({column}), ''), {column})"
    return f"if(starts_with({text}, chr({ord(GUARD)})), ({text})[2:], {text})"


def _is_sound(connection: duckdb.DuckDBPyConnection, *paths: Path) -> bool:
    listed = ", ".join(map(_literal, paths))
    table = connection.sql(f"FROM read_parquet([{listed}], hive_partitioning = false)")
    if not set(REQUIRED) <= set(table.columns):
        return False
    faults = f"verdict IS NULL OR verdict NOT IN {get_args(Verdict)}"
    if "format_version" in table.columns:
        faults += f" OR format_version::DOUBLE > {RESULT_FORMAT_VERSION}"
    return not table.filter(faults).select("verdict").limit(1).fetchall()


def _write(results: Iterable[StoredResult], path: Path) -> None:
    with (
        replacing(path) as scratch,
        scratch.open("wb") as stream,
        pyarrow.parquet.ParquetWriter(stream, _SCHEMA) as writer,
    ):
        for batch in batched(map(msgspec.structs.astuple, results), _BATCH_ROWS):
            writer.write_table(pyarrow.table(list(zip(*batch, strict=True)), schema=_SCHEMA))


def _literal(path: Path) -> str:
    """As SQL. DuckDB takes a path for a pattern, and a view cannot have parameters."""
    return "'" + glob.escape(str(path)).replace("'", "''") + "'"
