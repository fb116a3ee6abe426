"""Each site's votes: what its runs saw on one network in one hour."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blocksight.analysis.database import Database

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]

FEWEST_BLOCKED_VOTES = 3
"""No incident rests on fewer, so most sites need no closer look."""

_BATCH_VOTES = 200_000


@dataclass(frozen=True)
class Votes:
    """Parallel arrays in time order. A vote's shares of blocked, ok and down runs add up to 1."""

    hour: Integers
    """Since 1970."""
    network: Integers
    mechanism: Integers
    """Equal numbers mean the same mechanism."""
    answered: Floats
    """Blocked by a forged answer, certificate or page."""
    silent: Floats
    """Blocked with no answer, which an outage can cause too."""
    ok: Floats
    outage: Floats
    """The chance that the network itself left a working site unanswered."""

    def __len__(self) -> int:
        return len(self.hour)

    def __getitem__(self, chosen: "slice | Integers | NDArray[np.bool_]") -> "Votes":
        return Votes(*[getattr(self, name)[chosen] for name in self.__match_args__])

    @cached_property
    def blocked(self) -> Floats:
        """The blocked share that no outage explains."""
        return self.answered + self.silent * (1 - self.outage)

    @cached_property
    def lead(self) -> Floats:
        """From 1 for a vote that is all blocked to -1 for one that is all ok."""
        return self.blocked - self.ok

    def between(self, first_hour: float, last_hour: float) -> "Votes":
        return self[self.hour.searchsorted(first_hour) : self.hour.searchsorted(last_hour, "right")]

    def by_network(self, networks: Integers) -> Iterator["Votes"]:
        """The votes of each of these networks, in the order of their numbers."""
        chosen = np.flatnonzero(np.isin(self.network, networks))
        grouped = self[chosen[self.network[chosen].argsort(kind="stable")]]
        starts = np.flatnonzero(np.diff(grouped.network, prepend=-1)).tolist()
        return (grouped[start:end] for start, end in pairwise([*starts, len(grouped)]))


def cusum(steps: Floats) -> Floats:
    """The running sum, which starts again whenever it would fall below 0."""
    total = np.concatenate(([0], steps.cumsum()))
    return (total - np.minimum.accumulate(total))[1:]


@dataclass(frozen=True)
class SiteVotes:
    country: str
    site: str
    votes: Votes
    network_names: list[str]
    """By the numbers in `votes.network`."""


def site_votes(database: Database) -> Iterator[SiteVotes]:
    """One site at a time. The database can answer nothing else until the last is read."""
    connection = database.connection
    connection.execute(files(__package__).joinpath("votes.sql").read_text("utf-8"))
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE suspects AS
        SELECT country, site, row_number() OVER (ORDER BY country, site)::INTEGER - 1 AS suspect
        FROM ballots GROUP BY country, site HAVING count_if(blocked > 0) >= {FEWEST_BLOCKED_VOTES};

        CREATE OR REPLACE TEMP TABLE voters AS
        SELECT network, row_number() OVER (ORDER BY network::VARCHAR)::INTEGER - 1 AS voter
        FROM ballots GROUP BY network;
    """)
    suspects = database.rows("SELECT country, site FROM suspects ORDER BY suspect")
    names = [name for (name,) in database.rows("SELECT network FROM voters ORDER BY voter")]
    batches = connection.sql("""
        SELECT suspect, hour, voter, (hash(mechanism::VARCHAR) >> 32)::UINTEGER,
            blocked - blocked_silently, blocked_silently, ok, down,
            coalesce(outage, 0)::FLOAT
        FROM ballots
            JOIN suspects USING (country, site)
            JOIN voters USING (network)
            LEFT JOIN outages USING (country, network, hour)
        WHERE blocked + ok + down > 0
        ORDER BY suspect, hour, voter
    """).to_arrow_reader(_BATCH_VOTES)
    tables = (np.array([column.to_numpy() for column in batch.columns], float) for batch in batches)
    parts = (part for table in tables for part in np.hsplit(table, np.flatnonzero(np.diff(table[0])) + 1))
    for suspect, own in groupby(parts, lambda part: int(part[0, 0])):
        _, hour, network, mechanism, answered, silent, ok, down, outage = np.hstack(list(own))
        runs = answered + silent + ok + down
        votes = Votes(
            hour.astype(int),
            network.astype(int),
            mechanism.astype(int),
            answered / runs,
            silent / runs,
            ok / runs,
            outage,
        )
        country, site = suspects[suspect]
        yield SiteVotes(country, site, votes, names)
    for table in ("ballots", "outages", "suspects", "voters"):
        connection.execute(f"DROP TABLE {table}")
