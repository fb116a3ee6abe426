"""One block of one site in one country, from its first measurement to its last."""

from datetime import datetime
from typing import Literal

import msgspec

INCIDENT_FORMAT_VERSION = 1

IncidentState = Literal["ongoing", "ended", "stale"]


class Sighting(msgspec.Struct, frozen=True):
    """A measurement that fixes one of an incident's dates."""

    time: datetime
    network: str
    input: str | None
    link: str | None
    """The measurement in OONI Explorer."""


class IncidentEvidence(msgspec.Struct, frozen=True, kw_only=True):
    """The counts cover the blocking networks, from the first blocked measurement to the last."""

    blocked: int
    ok: int
    runs: int
    """How many runs of a probe the blocked measurements come from."""
    last_clean: Sighting | None
    first_blocked: Sighting
    last_blocked: Sighting
    first_clean: Sighting | None
    """The first measurement that loaded once the block was over."""


class NetworkBlock(msgspec.Struct, frozen=True, kw_only=True):
    """One network's part in an incident."""

    network: str
    mechanism: str
    began: datetime | None
    ended: datetime | None
    evidence: IncidentEvidence


class Incident(msgspec.Struct, frozen=True, kw_only=True):
    """Times are the measurements' own, in UTC. What has not happened is None."""

    id: str
    country: str
    site: str
    networks: list[str]
    """The network with the most blocked measurements first."""
    mechanism: str
    """The commonest."""
    state: IncidentState
    began: datetime | None
    """None if the site was already blocked when it was first measured."""
    ended: datetime | None
    detected_at: datetime
    end_detected_at: datetime | None
    evidence: IncidentEvidence
    by_network: list[NetworkBlock]
    format_version: int = INCIDENT_FORMAT_VERSION
