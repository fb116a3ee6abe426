"""Votes: what one run saw of one site. The detector reads nothing else, and counts time in seconds."""

from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files
from sys import intern
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow

from blocksight.analysis.database import Database

HOUR, DAY = 3600, 86400
OK, BLOCKED, UNPROVEN, DOWN, UNDECIDED = range(5)

_BATCH_VOTES = 20_000


class Mark(NamedTuple):
    """Enough to find a measurement again."""

    time: int
    site: str
    network: str
    failed: bool


class Vote(msgspec.Struct, array_like=True, gc=False):
    time: int
    country: str
    site: str
    network: str
    run: int
    probe: int
    is_device: bool
    """The probe is known by its key. Otherwise it stands for all on its network and resolver in this hour."""
    finding: int
    failed: bool
    """Blocked or unproven."""
    failures: int
    loads: int
    """These two count measurements."""
    mechanism: str
    partial: bool
    impostor: int
    """What stood in for the site, as a hash; else 0."""
    set_aside: bool
    """The run's whole connection was failing."""
    run_loads: int
    run_failures: int
    """These two count what the run measured at about this time."""
    is_whole_run: bool
    """The run tried several sites."""
    is_swept: bool
    """Most of them failed."""
    weight: float = 1.0
    """Less for a witness that has spoken before, or that nobody knows."""
    familiar: bool = True
    """Its network has reported before."""
    congestion: float = 0.0
    """The chance that this run timed out on a site that works."""

    def mark(self) -> Mark:
        return Mark(self.time, self.site, self.network, self.failed)


def read_votes(database: Database, since: int, until: int) -> Iterator[Vote]:
    """In the order of time. The database can answer nothing else until the last is read."""
    bounds = {"since": moment(since).replace(tzinfo=None), "until": moment(until).replace(tzinfo=None)}
    query = files(__package__).joinpath("votes.sql").read_text("utf-8")
    for batch in database.connection.sql(query, params=bounds).to_arrow_reader(_BATCH_VOTES):
        yield from map(Vote, *map(_values, batch.columns))


def _values(column: pyarrow.Array) -> list[Any]:
    """Far faster than fetching rows, and equal names share one string."""
    if not pyarrow.types.is_string(column.type):
        return list(column.to_numpy(zero_copy_only=False).tolist())
    coded = column.dictionary_encode()
    return list(np.array(list(map(intern, coded.dictionary.to_pylist())), object)[coded.indices].tolist())


def moment(second: int) -> datetime:
    return datetime.fromtimestamp(second, UTC)
