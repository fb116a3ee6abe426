"""Finds blocks, allow-lists and outages, and dates them. docs/incidents.md explains the method."""

from blocksight.analysis.incidents.find import detect, select_incidents
from blocksight.analysis.incidents.incident import (
    EVERY_SITE,
    Clue,
    Findings,
    Hour,
    Incident,
    IncidentEvidence,
    MechanismPeriod,
    NetworkBlock,
    Shortfall,
    Sighting,
    Silence,
)
from blocksight.analysis.incidents.sensitivity import DEFAULT_SENSITIVITY

__all__ = [
    "DEFAULT_SENSITIVITY",
    "EVERY_SITE",
    "Clue",
    "Findings",
    "Hour",
    "Incident",
    "IncidentEvidence",
    "MechanismPeriod",
    "NetworkBlock",
    "Shortfall",
    "Sighting",
    "Silence",
    "detect",
    "select_incidents",
]
