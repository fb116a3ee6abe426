"""Finds when a block begins and when it ends. docs/incidents.md explains the method."""

from blocksight.analysis.incidents.find import find_incidents
from blocksight.analysis.incidents.incident import Incident, IncidentEvidence, NetworkBlock, Sighting
from blocksight.analysis.incidents.sensitivity import DEFAULT_SENSITIVITY

__all__ = [
    "DEFAULT_SENSITIVITY",
    "Incident",
    "IncidentEvidence",
    "NetworkBlock",
    "Sighting",
    "find_incidents",
]
