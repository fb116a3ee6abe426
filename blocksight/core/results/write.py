"""Writes results in the format that a file's name asks for."""

import csv
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import msgspec

from blocksight.core.atomic import atomic_path
from blocksight.core.batches import batched
from blocksight.core.errors import InvalidInputError
from blocksight.core.files.sources import STANDARD_INPUT, Source
from blocksight.core.result import Result
from blocksight.core.tables.cells import guard

COLUMNS = Result.__struct_fields__
PROVENANCE_KEY = b"blocksight"
_ROW_GROUP = 10_000

Provenance = Mapping[str, Any]


class Writer(Protocol):
    def __call__(self, results: Iterable[Result], path: Path, provenance: Provenance | None = None) -> None:
        """`provenance` says what was classified. Only Parquet has room to keep it."""


def json_line(result: Result) -> bytes:
    return msgspec.json.encode(result) + b"\n"


def write_csv(header: Sequence[str], rows: Iterable[Iterable[object]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(header)
        writer.writerows(map(guard, row) for row in rows)


def _jsonl(results: Iterable[Result], path: Path, provenance: Provenance | None = None) -> None:
    with path.open("wb") as stream:
        stream.writelines(map(json_line, results))


def _csv(results: Iterable[Result], path: Path, provenance: Provenance | None = None) -> None:
    write_csv(COLUMNS, map(msgspec.structs.astuple, results), path)


def write_parquet(results: Iterable[Result], path: Path, provenance: Provenance | None = None) -> None:
    batches = batched(results, _ROW_GROUP)
    first = next(batches, [])  # Before the slow imports, so that other cores have work meanwhile.
    import pyarrow.parquet

    schema = arrow_table([]).schema.with_metadata({PROVENANCE_KEY: json.dumps(provenance or {})})
    with path.open("wb") as stream, pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        for batch in chain([first] if first else [], batches):
            writer.write_table(arrow_table(batch))


def arrow_table(results: Sequence[Result]) -> Any:
    import pyarrow

    numbers = {float: pyarrow.float64(), int: pyarrow.int64()}
    fields = msgspec.structs.fields(Result)
    schema = pyarrow.schema((field.name, numbers.get(field.type, pyarrow.string())) for field in fields)
    columns = list(zip(*map(msgspec.structs.astuple, results), strict=True))
    return pyarrow.table(columns, schema=schema) if columns else schema.empty_table()


_WRITERS: dict[str, Writer] = {".jsonl": _jsonl, ".ndjson": _jsonl, ".csv": _csv, ".parquet": write_parquet}


def writer_for(path: Path) -> Writer:
    if path.suffix.lower() not in _WRITERS:
        raise InvalidInputError(f"the name {path} must end in .jsonl, .csv or .parquet")
    return _WRITERS[path.suffix.lower()]


def without_output(sources: list[Source], output: Path | None) -> list[Source]:
    """A folder may hold the output of this run or the last, which is not input."""
    try:
        written = output.stat() if output else os.fstat(sys.stdout.fileno())
    except OSError:
        return sources

    def is_output(source: Source) -> bool:
        if output and not source.required and Path(source.path).match("country=*/day=*/*.parquet"):
            return os.path.samestat(Path(source.path).parents[2].stat(), written)
        if source.path == STANDARD_INPUT or not os.path.isfile(source.path):
            return False
        if (same := os.path.samestat(os.stat(source.path), written)) and source.required:
            raise InvalidInputError(f"{source.name} is both an input and the output")
        return same

    return [source for source in sources if not is_output(source)]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """`atomic_path`, with a full disk or a bad folder put into words."""
    if path.is_dir():
        raise InvalidInputError(f"cannot write {path}: it is a folder")
    try:
        with atomic_path(path.resolve()) as scratch:
            yield scratch
    except OSError as error:
        raise InvalidInputError(f"cannot write {path}: {error.strerror or error}") from None
