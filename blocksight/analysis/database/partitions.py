"""Tells the parts of a dataset by their folders, so that a report on one country reads no other."""

import re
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


def newest_in(parts: Sequence[Source]) -> datetime | None:
    """How far they reach. That shows whether a country whose measurements stop has gone dark."""
    now = datetime.now(UTC)
    days = {
        source: part.day for source in parts if (part := partition_of(source)) and part.day <= f"{now:%F}"
    }
    if not days:
        return None
    last = max(days.values())
    texts = [f"{last} 00:00:00"]
    for source in (source for source, day in days.items() if day == last):
        # A damaged part of another country must not stop this one's report.
        with suppress(OSError, pyarrow.ArrowException), open(source.path, "rb") as stream:
            texts += (
                pyarrow.parquet.ParquetFile(stream).read(["measurement_start_time"])[0].unique().to_pylist()
            )
    return max((time for text in texts if (time := measurement_time(text)) and time <= now), default=None)
