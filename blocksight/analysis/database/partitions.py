"""Tells the parts of a dataset by their folders, so that a report on one country reads no other."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePath
from typing import NamedTuple

import pyarrow
import pyarrow.parquet

from blocksight.core.files.sources import Source
from blocksight.core.times import measurement_time

_PART = re.compile(r"(?:(.*)/)?country=([A-Z]{2})/day=(\d{4}-\d\d-\d\d)/[^/]+\.parquet", re.DOTALL)


class Partition(NamedTuple):
    dataset: str
    country: str
    day: str


def partition_of(source: Source) -> Partition | None:
    found = _PART.fullmatch(PurePath(source.path).as_posix())
    return Partition(found[1] or ".", found[2], found[3]) if found else None


def split_by_country(
    sources: Sequence[Source], countries: frozenset[str]
) -> tuple[list[Source], list[Source]]:
    """Those that are needed, and those that are not. Every day is needed, since any may date a block."""
    needed: list[Source] = []
    skipped: list[Source] = []
    for source in sources:
        part = partition_of(source)
        (skipped if part and countries and part.country not in countries else needed).append(source)
    return (needed, skipped) if any(map(partition_of, needed)) else (list(sources), [])


class Skipped:
    """The parts that were not loaded. They tell a country that has gone dark from a gap in all results."""

    def __init__(self, sources: Sequence[Source] = ()) -> None:
        self._by_day: dict[str, list[Source]] = defaultdict(list)
        for source in sources:
            if part := partition_of(source):
                self._by_day[part.day].append(source)
        self._hours: dict[Source, set[datetime]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_day)

    def newest(self) -> datetime | None:
        """The start of their last hour, leaving out what is dated in the future."""
        now = datetime.now(UTC)
        last = max((day for day in self._by_day if day <= f"{now:%F}"), default="")
        hours = (hour for source in self._by_day.get(last, ()) for hour in self._read_hours(source))
        return max((hour for hour in hours if hour <= now), default=None)

    def heard(self, first: datetime, last: datetime) -> bool:
        """Whether any has a row in an hour that starts from `first` to `last`."""
        return any(
            first <= hour <= last
            for day, sources in self._by_day.items()
            if f"{first:%F}" <= day <= f"{last:%F}"
            for source in sources
            for hour in self._read_hours(source)
        )

    def _read_hours(self, source: Source) -> set[datetime]:
        if source not in self._hours:
            texts = []
            # A damaged part of another country must not stop this one's report.
            with suppress(OSError, pyarrow.ArrowException), open(source.path, "rb") as stream:
                column = pyarrow.parquet.ParquetFile(stream).read(["measurement_start_time"])[0]
                texts = column.unique().to_pylist()
            times = filter(None, map(measurement_time, texts))
            self._hours[source] = {time.replace(minute=0, second=0, microsecond=0) for time in times}
        return self._hours[source]
