"""Chooses among a record's incidents."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from blocksight.analysis.incidents import DEFAULT_SENSITIVITY, Incident
from blocksight.analysis.incidents.wording import start
from blocksight.analysis.watch.state import StateFolder
from blocksight.core.result import Subject
from blocksight.core.selection import Selection


def recorded_incidents(
    paths: Sequence[Path | str], selection: Selection, sensitivity: float, has_labels: bool
) -> list[Incident] | None:
    """None unless the paths are watchers' states. Labels or another sensitivity ask for a fresh look, too."""
    states = [StateFolder(Path(path)) for path in paths]
    if not states or not all(state.exists() for state in states):
        return None
    if has_labels or sensitivity != DEFAULT_SENSITIVITY:
        return None
    found = []
    for state in states:
        with state.read_record() as record:
            found += [incident for incident in record.incidents() if is_selected(incident, selection)]
    return sorted(found, key=lambda incident: incident.detected_at)


def is_selected(incident: Incident, selection: Selection) -> bool:
    """An outage or an allow-list concerns every site, and a whole country's outage every network."""
    first, last = start(incident).date(), incident.evidence.last_blocked.time.date()
    if last < (selection.since or date.min) or first >= (selection.until or date.max):
        return False
    selection = replace(selection, since=None, until=None)
    if incident.kind != "block":
        selection = replace(selection, domains=frozenset())
    if incident.shortfall and incident.shortfall.whole_country:
        selection = replace(selection, networks=frozenset())
    return any(
        selection.keeps(Subject(domain=incident.site, probe_cc=incident.country, probe_asn=network))
        for network in incident.networks or [""]
    )
