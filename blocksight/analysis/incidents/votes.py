"""Votes: what one run saw of one site. The detector reads nothing else, and counts time in seconds."""

from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files
from itertools import starmap

import msgspec

from blocksight.analysis.database import Database

HOUR, DAY = 3600, 86400
OK, BLOCKED, UNPROVEN, DOWN, UNDECIDED = range(5)

_BATCH_VOTES = 20_000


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
    failures: int
    loads: int
    """These two count measurements."""
    mechanism: str
    partial: bool
    impostor: int | None
    set_aside: bool
    """The run's whole connection was failing."""
    run_sites: int
    run_loads: int
    run_failures: int
    """These three count what the run measured at about this time."""
    weight: float = 1.0
    """Less for a witness that has spoken before, or that nobody knows."""
    familiar: bool = True
    """Its network has reported before."""
    congestion: float = 0.0
    """The chance that this run timed out on a site that works."""

    @property
    def failed(self) -> bool:
        return self.finding == BLOCKED or self.finding == UNPROVEN


def read_votes(database: Database, since: int, until: int) -> Iterator[Vote]:
    """In the order of time. The database can answer nothing else until the last is read."""
    bounds = {"since": moment(since).replace(tzinfo=None), "until": moment(until).replace(tzinfo=None)}
    cursor = database.connection.execute(files(__package__).joinpath("votes.sql").read_text("utf-8"), bounds)
    while rows := cursor.fetchmany(_BATCH_VOTES):
        yield from starmap(Vote, rows)


def moment(second: int) -> datetime:
    return datetime.fromtimestamp(second, UTC)
