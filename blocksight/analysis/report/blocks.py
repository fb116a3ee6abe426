"""Incidents as a part of the results shows them: on some networks, or by one mechanism.

The terminal, the files and the page take every date from here.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from importlib.resources import files
from typing import NamedTuple

import pyarrow

from blocksight.analysis.database import Database
from blocksight.analysis.incidents import Incident, NetworkBlock, Sighting
from blocksight.analysis.incidents.incident import MechanismPeriod

SiteKey = tuple[str, str]

# A mechanism that is absent for this many of its usual gaps, and for a day, is not in use.
_USUAL_GAPS, _DAY = 5, timedelta(days=1)
_TIME = pyarrow.timestamp("us", "UTC")
_SPANS = pyarrow.schema(
    {"number": pyarrow.int64()}
    | dict.fromkeys(("country", "site", "network", "mechanism"), pyarrow.string())
    | {"first": _TIME, "last": _TIME, "main": pyarrow.bool_(), "spared": pyarrow.list_(pyarrow.string())}
)


class Scope(NamedTuple):
    """What a reader of the page can choose. None stands for all."""

    network: str | None = None
    mechanism: str | None = None


class Dates(NamedTuple):
    """Nobody sees a block begin. It did so between `last_clean` and `first_blocked`."""

    last_clean: Sighting | None
    first_blocked: Sighting
    last_blocked: Sighting
    first_clean: Sighting | None
    began: datetime | None
    ended: datetime | None
    took_over: bool = False
    """The site was blocked in another way before."""
    gave_way: bool = False
    """The site was blocked in another way afterwards."""


class Part(NamedTuple):
    """One network's block, or what one mechanism did in it."""

    whole: NetworkBlock
    mechanism: str | None
    dates: Dates
    blocked: int
    decided: int
    unproven: int
    """How many of the blocked ones prove nothing alone."""


class Block(NamedTuple):
    incident: Incident
    parts: Sequence[Part]

    @property
    def networks(self) -> list[str]:
        return [part.whole.network for part in self.parts]

    @property
    def mechanism(self) -> str:
        """The commonest."""
        rows = Counter[str]()
        for part in self.parts:
            rows[part.mechanism or part.whole.mechanism] += part.blocked
        return self.incident.mechanism if self._is_whole() else max(sorted(rows), key=rows.__getitem__)

    @property
    def state(self) -> str:
        return "ended" if self.dates().ended else self.incident.state

    def dates(self) -> Dates:
        if self._is_whole():
            return _dates(self.incident)
        dates = [part.dates for part in self.parts]
        first = min(dates, key=lambda each: each.first_blocked.time)
        last = max(dates, key=lambda each: each.last_blocked.time)
        # A busy network pins the start down, however seldom the first one is measured.
        cleans = [each.last_clean for each in dates if each.last_clean and not first.took_over]
        cleans = [each for each in cleans if each.time <= first.first_blocked.time]
        ends = [end for each in dates if (end := each.ended or self.incident.ended)]
        is_over = all(each.first_clean or each.gave_way for each in dates)
        return first._replace(
            last_clean=max(cleans, key=lambda each: each.time, default=None),
            last_blocked=last.last_blocked,
            first_clean=last.first_clean if is_over else None,
            ended=max(ends) if len(ends) == len(dates) else None,
            gave_way=is_over and last.gave_way,
        )

    def _is_whole(self) -> bool:
        return len(self.parts) == len(self.incident.by_network) and not any(
            part.dates.took_over or part.dates.gave_way or part.mechanism not in (None, part.whole.mechanism)
            for part in self.parts
        )


Blocks = dict[SiteKey, list[Block]]


def find_blocks(database: Database, incidents: Sequence[Incident]) -> Blocks:
    """Each site's incidents that hold a selected row, with all their parts. Makes the table `parts`."""
    spans = [
        (incident, block, period)
        for incident in incidents
        if incident.kind != "outage"
        for block in incident.by_network
        for period in (None, *(_periods(block) if incident.kind == "block" else ()))
    ]
    rows = [
        dict(zip(_SPANS.names, (number, *_span(*each)), strict=True)) for number, each in enumerate(spans)
    ]
    database.connection.register("spans", pyarrow.Table.from_pylist(rows, _SPANS))
    database.connection.execute(files(__package__).joinpath("blocks.sql").read_text("utf-8"))
    counted = database.rows("""
        SELECT number, blocked, decided, unproven, first_id, last_id
        FROM parts SEMI JOIN spans USING (number, site) ORDER BY number
    """)
    mixed = [row for row in counted if spans[row[0]][2] and len(spans[row[0]][1].by_mechanism) > 1]
    details = database.measurements(each for row in mixed for each in row[-2:] if each is not None)

    def sighting(time: datetime, network: str, row: int | None) -> Sighting:
        known = details.get(-1 if row is None else row)
        return Sighting(time, network, known.input if known else None, known.link if known else None)

    found: dict[SiteKey, dict[str, Block]] = defaultdict(dict)
    parts: dict[str, list[Part]] = defaultdict(list)
    for number, *counts, first_id, last_id in counted:
        incident, block, period = spans[number]
        dates = _dates(block)
        if period:
            first = sighting(period.first, block.network, first_id)
            dates = _of_mechanism(dates, period, first, sighting(period.last, block.network, last_id))
        parts[incident.id].append(Part(block, period and period.mechanism, dates, *counts))
        found[incident.country, incident.site][incident.id] = Block(incident, parts[incident.id])
    return {site: list(blocks.values()) for site, blocks in found.items()}


def by_scope(blocks: Sequence[Block]) -> dict[Scope, list[Block]]:
    """One site's blocks, for each choice under which it has any."""
    found: dict[Scope, list[Block]] = defaultdict(list)
    for block in blocks:
        parts: dict[Scope, list[Part]] = defaultdict(list)
        for part in block.parts:
            for network in (None, part.whole.network):
                parts[Scope(network, part.mechanism)].append(part)
        for scope, chosen in parts.items():
            found[scope].append(Block(block.incident, chosen))
    return found


def unscoped(blocks: Sequence[Block]) -> list[Block]:
    """`by_scope(blocks)[Scope()]`, without the work for the other choices."""
    return [Block(each.incident, [part for part in each.parts if part.mechanism is None]) for each in blocks]


def _periods(block: NetworkBlock) -> Iterator[MechanismPeriod]:
    """An incident of format 1 names only each network's commonest mechanism."""
    seen = block.evidence
    yield from block.by_mechanism or [
        MechanismPeriod(
            mechanism=block.mechanism,
            first=seen.first_blocked.time,
            last=seen.last_blocked.time,
            blocked=seen.blocked,
            networks=[block.network],
        )
    ]


def _span(incident: Incident, block: NetworkBlock, period: MechanismPeriod | None) -> tuple[object, ...]:
    seen, place = block.evidence, (incident.country, incident.site, block.network)
    if period:
        return *place, period.mechanism, period.first, period.last, period.mechanism == block.mechanism, []
    return *place, None, seen.first_blocked.time, seen.last_blocked.time, True, incident.still_loads


def _dates(block: Incident | NetworkBlock) -> Dates:
    seen = block.evidence
    return Dates(
        seen.last_clean, seen.first_blocked, seen.last_blocked, seen.first_clean, block.began, block.ended
    )


def _of_mechanism(whole: Dates, period: MechanismPeriod, first: Sighting, last: Sighting) -> Dates:
    """The network's clean measurements bound a mechanism only if no other mechanism came between."""
    slack = max(_DAY, _USUAL_GAPS * (period.last - period.first) / max(period.blocked, 1))
    dates = whole
    if first.time != whole.first_blocked.time:
        dates = dates._replace(first_blocked=first)
    if last.time != whole.last_blocked.time:
        dates = dates._replace(last_blocked=last)
    if first.time - whole.first_blocked.time > slack:
        dates = dates._replace(last_clean=None, began=first.time, took_over=True)
    if whole.last_blocked.time - last.time > slack:
        dates = dates._replace(first_clean=None, ended=last.time, gave_way=True)
    return dates
