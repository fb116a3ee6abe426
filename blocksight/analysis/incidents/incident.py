"""One event in one country, from its first measurement to its last."""

import hashlib
from collections.abc import Container, Mapping
from datetime import datetime
from itertools import count
from types import MappingProxyType
from typing import Literal, NamedTuple

import msgspec

from blocksight.core.result import Extent

INCIDENT_FORMAT_VERSION = 2
EVERY_SITE = "*"

IncidentKind = Literal["block", "outage", "allowlist"]
IncidentState = Literal["ongoing", "ended", "stale", "withdrawn"]
Triage = Literal["open", "confirmed", "dismissed"]


def incident_id(country: str, site: str, alarm: datetime, taken: Container[str] = ()) -> str:
    """Made from the day of detection, which rows that arrive late seldom move."""
    digests = (hashlib.sha256(f"{country} {site} {number}".encode()).hexdigest() for number in count())
    return next(name for digest in digests if (name := f"{alarm:%Y%m%d}-{digest[:12]}") not in taken)


class Sighting(msgspec.Struct, frozen=True):
    """A measurement that fixes one of an incident's dates."""

    time: datetime
    network: str
    input: str | None
    link: str | None
    """The measurement in OONI Explorer."""


class IncidentEvidence(msgspec.Struct, frozen=True, kw_only=True):
    """The counts cover the blocking networks, from the first blocked measurement to the last.

    An outage has no blocked measurement: `first_blocked` and `last_blocked` bound the silence, with no link.
    """

    blocked: int
    ok: int
    runs: int
    """How many runs of a probe the blocked measurements come from."""
    last_clean: Sighting | None
    first_blocked: Sighting
    last_blocked: Sighting
    first_clean: Sighting | None
    """The first measurement that loaded once the block was over."""


class MechanismPeriod(msgspec.Struct, frozen=True, kw_only=True):
    """When and where one mechanism was seen in an incident."""

    mechanism: str
    first: datetime
    last: datetime
    blocked: int
    networks: list[str]


class NetworkBlock(msgspec.Struct, frozen=True, kw_only=True):
    """One network's part in an incident."""

    network: str
    mechanism: str
    began: datetime | None
    ended: datetime | None
    evidence: IncidentEvidence
    name: str = ""
    by_mechanism: list[MechanismPeriod] = []


class Shortfall(msgspec.Struct, frozen=True, kw_only=True):
    """How far the reports fell in an outage. A probe counts once for each hour in which it reports."""

    expected: int
    seen: int
    whole_country: bool
    link: str
    """IODA's page for the place, which shows whether its traffic fell too."""


class Incident(msgspec.Struct, frozen=True, kw_only=True):
    """Times are the measurements' own, in UTC. What has not happened is None."""

    id: str
    country: str
    site: str
    """`*` for an outage or an allow-list."""
    networks: list[str]
    """The network with the most blocked measurements first."""
    mechanism: str
    """The commonest; empty for an outage."""
    state: IncidentState
    began: datetime | None
    """None if the site was already blocked when it was first measured."""
    ended: datetime | None
    detected_at: datetime
    end_detected_at: datetime | None
    evidence: IncidentEvidence
    by_network: list[NetworkBlock]
    format_version: int = INCIDENT_FORMAT_VERSION
    # Format 1 had none of these.
    kind: IncidentKind = "block"
    wave: str | None = None
    """Shared by the blocks that began together in one country."""
    extent: Extent | None = None
    triage: Triage = "open"
    by_mechanism: list[MechanismPeriod] = []
    """In the order in which they were first seen."""
    still_loads: list[str] = []
    """In an allow-list: the sites that load, the most measured first."""
    failing_sites: int = 0
    """In an allow-list: how many do not."""
    shortfall: Shortfall | None = None
    test_name: str | None = None
    """Of a block: `web_connectivity`, or the app's test."""


class Silence(msgspec.Struct, frozen=True):
    """Measurements stopped in every country at once, which is OONI's fault or ours."""

    began: datetime
    ended: datetime | None = None


class Findings(NamedTuple):
    incidents: list[Incident]
    """In the order of detection."""
    silences: list[Silence]
    since: datetime | None = None
    """What had been found to be over before this time is left out. None if nothing is."""
    newest: datetime | None = None
    """How far the results reach, leaving out a few that are dated ahead of the rest."""
    newest_by_country: Mapping[str, datetime] = MappingProxyType({})


class Hour(msgspec.Struct, frozen=True, array_like=True):
    """The measurements of an incident's site, or of all sites, on one network in one hour."""

    hour: datetime
    network: str
    blocked: int
    ok: int
    other: int
    probes: int
    name: str = ""
    """The network's."""


class Clue(msgspec.Struct, frozen=True):
    """A value that an incident's failed measurements share, such as the address that they were sent to."""

    field: str
    value: str
    count: int
    link: str | None
    """One of those measurements in OONI Explorer."""
