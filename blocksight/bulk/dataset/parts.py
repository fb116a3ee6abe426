"""Sorts results into partitions, and writes each partition's new rows as one whole Parquet file."""

import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any

import msgspec
import pyarrow.compute
import pyarrow.parquet

from blocksight.bulk.events import IDENTITY_FIELDS, RunStats, identity
from blocksight.core.atomic import atomic_path
from blocksight.core.countries import country_code
from blocksight.core.errors import InvalidInputError
from blocksight.core.result import Result
from blocksight.core.results.write import Provenance, write_parquet
from blocksight.core.times import measurement_time

# A date rather than a word, so that DuckDB takes `day` for a date in every dataset.
_NO_DAY = date(1970, 1, 1)
_ENCODER, _DECODER = msgspec.json.Encoder(), msgspec.json.Decoder(Result)


class Parts:
    """Results wait in `staging`, so that memory stays flat. No name there ends in .parquet."""

    def __init__(self, dataset: Path, staging: Path, provenance: Provenance) -> None:
        self._dataset, self._staging, self._provenance = dataset, staging, provenance
        self._matched: dict[Path, bytearray] = {}
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()

    def add(self, results: Iterable[Result]) -> None:
        partitions: dict[tuple[str | None, date], list[Result]] = defaultdict(list)
        for result in results:
            moment = measurement_time(result.measurement_start_time)
            partitions[result.probe_cc, moment.date() if moment else _NO_DAY].append(result)
        for (country, day), rows in partitions.items():
            with (self._staging / f"country={country_code(country or '')} day={day}").open("ab") as waiting:
                waiting.write(_ENCODER.encode_lines(rows))

    def publish(self, span: str, own_spans: Collection[str], stats: RunStats) -> list[str]:
        """Write the waiting rows, but for those that a part outside `own_spans` has. Return the new paths."""
        written, scratch = [], self._staging / "part"
        for waiting in sorted(self._staging.iterdir()):
            folder = self._dataset.joinpath(*waiting.name.split())
            others = [
                part for part in folder.glob("*.parquet") if part.stem.removeprefix("part-") not in own_spans
            ]
            rows = self._missing(waiting, others, stats) if others else _read(waiting)
            with atomic_path(scratch) as path:
                write_parquet(rows, path, self._provenance)
            if pyarrow.parquet.read_metadata(scratch).num_rows:
                folder.mkdir(parents=True, exist_ok=True)
                written.append(scratch.rename(folder / f"part-{span}.parquet"))
            scratch.unlink(missing_ok=True)
            waiting.unlink()
        return [part.relative_to(self._dataset).as_posix() for part in written]

    def _missing(self, waiting: Path, parts: list[Path], stats: RunStats) -> Iterator[Result]:
        """Each stored row stands for one row of this run. Only some copies of a measurement have its uid."""
        times = pyarrow.array({result.measurement_start_time for result in _read(waiting)}, pyarrow.string())
        stored = defaultdict(list)
        for part in parts:
            table = _identities(part)
            matched = self._matched.setdefault(part, bytearray(len(table)))
            numbers = pyarrow.compute.indices_nonzero(
                pyarrow.compute.is_in(table["measurement_start_time"], times)
            )
            for number, *fields, uid in zip(
                numbers.to_pylist(), *table.take(numbers).to_pydict().values(), strict=True
            ):
                if not matched[number]:
                    stored[tuple(fields)].append((uid, matched, number))
        for result in _read(waiting):
            uid, copies = result.measurement_uid, stored.get(identity(result), [])
            for place in reversed(range(len(copies))):
                if uid is None or copies[place][0] in (uid, None):
                    _, matched, number = copies.pop(place)
                    matched[number] = True
                    stats.stored_rows += 1
                    break
            else:
                yield result


def _read(waiting: Path) -> Iterator[Result]:
    with waiting.open("rb") as lines:
        yield from map(_DECODER.decode, lines)


def _identities(part: Path) -> Any:
    columns = [*IDENTITY_FIELDS, "measurement_uid"]
    try:
        with pyarrow.parquet.ParquetFile(part) as file:
            return file.read(columns).select(columns)
    except (pyarrow.ArrowException, KeyError):
        raise InvalidInputError(f"{part} is damaged, or holds no results: delete it and run again") from None
