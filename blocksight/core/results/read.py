"""Reads results back, telling the format by content."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

import msgspec

from blocksight.core.errors import InvalidInputError
from blocksight.core.files.entry import Damage, Entry
from blocksight.core.files.json_rows import NOT_JSON
from blocksight.core.files.reader import read_source
from blocksight.core.files.sources import Source
from blocksight.core.result import RESULT_FORMAT_VERSION, Verdict
from blocksight.core.results.write import PROVENANCE_KEY
from blocksight.core.tables.read import Table, read_table, text_lines

PARQUET_START = b"PAR1"

_HEAD_BYTES = 1 << 14
# A report in JSON may lie in the folder of its results.
_REPORT_START = re.compile(rb'{\s*"format_version": \d+,\s*"blocksight_version"')
_ADVICE = "name what 'blocksight classify' wrote"


class StoredResult(msgspec.Struct, gc=False):
    """What an analysis needs of a result, from any release."""

    verdict: Verdict
    input: str | None
    probe_cc: str | None
    probe_asn: str | None
    measurement_start_time: str | None
    report_id: str | None = None
    measurement_uid: str | None = None
    domain: str | None = None
    mechanism: str | None = None
    reason: str | None = None
    model_version: str | None = None
    fingerprints_version: str | None = None
    test_name: str | None = None
    probe_network_name: str | None = None
    resolver_asn: str | None = None
    probability: float | None = None
    http_status: float | None = None
    format_version: float | None = None
    rule: str | None = None
    run_id: str | None = None
    extent: str | None = None
    address: str | None = None
    certificate_issuer: str | None = None
    redirect_host: str | None = None
    page_template: str | None = None
    fingerprint: str | None = None
    page_model_version: str | None = None
    failure: str | None = None
    probe_key: str | None = None


REQUIRED = tuple(field.name for field in msgspec.structs.fields(StoredResult) if field.required)
# Some spreadsheets drop a row's last cells if they are empty. A row that lacks one of these was cut short.
_NEVER_EMPTY = frozenset({"verdict", "reason", "http_status", "model_version", "format_version"})
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def read_head(source: Source) -> bytes:
    """Empty for a pipe, which can be read only once, and for a file that cannot be read."""
    try:
        if source.size():
            with open(source.path, "rb") as stream:
                return stream.read(_HEAD_BYTES)
    except OSError:
        pass  # Reading its rows fails in turn, and names the cause.
    return b""


def is_table(source: Source) -> bool:
    if read_head(source).lstrip()[:1] in (b"", b"{"):
        return False
    with open(source.path, "rb") as stream:
        return read_table(text_lines(stream), _is_header, ()) is not None


def read_results(source: Source) -> Iterator[StoredResult]:
    """Any fault is fatal: a report on part of a file would give wrong denominators."""
    try:
        head = read_head(source)
        if _REPORT_START.match(head) and not source.required:
            return
        if head.startswith(PARQUET_START):
            yield from _parquet(source)
        elif is_table(source):
            yield from _csv(source)
        else:
            yield from _json(source)
    except OSError as error:
        raise InvalidInputError(f"{source.name}: {error.strerror or 'it is corrupt or cut short'}") from None


class ArchiveDays(msgspec.Struct):
    countries: list[str]
    since: date
    until: date | None = None
    tests: list[str] = []


class Origin(msgspec.Struct):
    """What `classify` read to make a file of results."""

    command: str = ""
    version: str = ""
    files: list[str] = []
    archive: ArchiveDays | None = None
    verdicts: list[str] = []
    """Empty unless `--verdict` left the others out."""


def read_origin(source: Source) -> Origin:
    """Empty if the file does not say. Only Parquet has room to."""
    import pyarrow.parquet

    if not read_head(source).startswith(PARQUET_START):
        return Origin()
    with open(source.path, "rb") as stream:
        metadata = pyarrow.parquet.read_metadata(stream).metadata or {}
    try:
        return msgspec.json.decode(metadata.get(PROVENANCE_KEY, b"{}"), type=Origin)
    except ValueError:
        return Origin()


def _is_header(names: list[str]) -> bool:
    # A review sheet has verdicts too, and may lie in the same folder.
    return "verdict" in names and ("probe_cc" in names or "probe_asn" in names)


def _json(source: Source) -> Iterator[StoredResult]:
    for item in read_source(source):
        if isinstance(item, Damage):
            if item.cause == NOT_JSON and source.size() is None:
                raise InvalidInputError(
                    f"{item.source}: a pipe must hold JSON Lines; name a CSV or Parquet file"
                )
            if item.cause == NOT_JSON:
                raise InvalidInputError(
                    f"{item.source}: this is not JSON Lines, Parquet, or CSV with the columns "
                    f"{', '.join(REQUIRED)}; {_ADVICE}"
                )
            raise InvalidInputError(str(item))
        if isinstance(item, Entry):
            where = f"{item.source}: {item.place}"
            try:
                row = _decode(item.document)
            except (ValueError, RecursionError) as error:
                raise _refusal(where, None, error) from None
            yield _convert(row, where)


def _csv(source: Source) -> Iterator[StoredResult]:
    with open(source.path, "rb") as stream:
        try:
            if table := read_table(text_lines(stream), _is_header, StoredResult.__struct_fields__):
                yield from _table_results(table)
        except InvalidInputError as error:
            raise InvalidInputError(f"{source.name}: {error}") from None


def _table_results(table: Table) -> Iterator[StoredResult]:
    if missing := [name for name in REQUIRED if name not in table.names]:
        raise InvalidInputError(f"the column {missing[0]!r} is missing; {_ADVICE}")
    never_empty = _NEVER_EMPTY.intersection(table.names)
    for place, cells in table.rows:
        if not never_empty <= cells.keys():
            raise InvalidInputError(f"{place} is cut short: it has {len(cells)} of {len(table.names)} cells")
        row: dict[str, Any] = {name: cells.get(name) or None for name in table.names}
        row["probability"] = _probability(cells.get("probability", ""))
        for name in ("http_status", "format_version"):
            row[name] = cells.get(name, "").replace(",", ".") or None
        yield _convert(row, place)


def _probability(cell: str) -> float | None:
    """No count depends on it, so one that a spreadsheet has mangled does not stop the report."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def _parquet(source: Source) -> Iterator[StoredResult]:
    import pyarrow.parquet

    try:
        with open(source.path, "rb") as stream:
            batches = pyarrow.parquet.ParquetFile(stream).iter_batches(10_000)
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                if time := row.get("measurement_start_time"):
                    row["measurement_start_time"] = str(time)  # A DataFrame saves it as a timestamp.
                yield _convert(row, f"{source.name}: row {number}")
    except pyarrow.ArrowException:
        raise InvalidInputError(f"{source.name}: the Parquet file is corrupt or cut short") from None


def _convert(row: dict[str, Any], where: str) -> StoredResult:
    if "verdict" in row:
        row["verdict"] = str(row["verdict"] or "").strip().casefold()
    try:
        result = msgspec.convert(row, StoredResult, strict=False)
    except msgspec.ValidationError as error:
        raise _refusal(where, row.get("format_version"), error) from None
    if (result.format_version or 0) > RESULT_FORMAT_VERSION:
        raise _refusal(where, result.format_version, None)
    return result


def _refusal(where: str, stamp: object, error: Exception | None) -> InvalidInputError:
    number = re.fullmatch(r"(\d{1,9})(?:\.0)?", str(stamp))
    if error and not (number and int(number[1]) > RESULT_FORMAT_VERSION):
        return InvalidInputError(f"{where}: this is not a result ({error}); {_ADVICE}")
    version = number[1] if number else stamp
    return InvalidInputError(f"{where}: these results have the newer format {version}: upgrade blocksight")
