"""The measurements that the page links to: examples of each block, and those that date an incident."""

from collections.abc import Mapping
from datetime import datetime
from heapq import nlargest
from importlib.resources import files
from typing import Any

from blocksight.analysis.database import Database
from blocksight.analysis.incidents import Incident, IncidentEvidence, NetworkBlock, Sighting
from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.findings import selected_blocks
from blocksight.analysis.report.grade import SiteKey
from blocksight.analysis.report.page.mechanisms import mechanism_name
from blocksight.core.terminal import printable

MOST_EXAMPLE_GROUPS = 15_000
MOST_DATED_PARTS = 10_000

_SIGHTINGS = ("last_clean", "first_blocked", "last_blocked", "first_clean")


def examples(database: Database) -> tuple[list[dict[str, Any]], list[str]]:
    """The first and the last measurement of each group, and a sentence if some groups are left out."""
    query = files(__package__).joinpath("examples.sql").read_text("utf-8")
    rows = database.rows(query, {"most": MOST_EXAMPLE_GROUPS})
    details = database.measurements(row[0] for row in rows)
    shown = [
        {
            "site": site,
            "network": network,
            "mechanism": mechanism_name(mechanism),
            "time": time and _time(time),
            "reason": printable(details[row].reason),
            "link": details[row].link,
        }
        for row, site, network, mechanism, time, _ in rows
    ]
    groups = rows[0][-1] if rows else 0
    left_out = (
        f"The page links to examples for {MOST_EXAMPLE_GROUPS:,} of the {groups:,} combinations of site, "
        "network and mechanism, those with the most blocked measurements first."
    )
    return shown, [left_out] if groups > MOST_EXAMPLE_GROUPS else []


def incidents(report: Report, site_ids: Mapping[SiteKey, int]) -> tuple[list[dict[str, Any]], list[str]]:
    """Each incident with its networks' parts in it, and a sentence if some parts lack their own dates."""
    found = [
        (incident, selected_blocks(incident, report.selection))
        for incident in report.incidents
        if (incident.country, incident.site) in site_ids
    ]
    parts = [block for _, blocks in found for block in blocks]
    dated = set(map(id, nlargest(MOST_DATED_PARTS, parts, key=lambda block: block.evidence.blocked)))
    shown = [
        {
            **_summary(incident),
            "dates": _dates(incident.evidence),
            "site": site_ids[incident.country, incident.site],
            "state": incident.state,
            "networks": len(incident.networks),
            "parts": [
                {
                    **_summary(block),
                    "dates": _dates(block.evidence) if id(block) in dated else None,
                    "network": printable(block.network),
                }
                for block in blocks
            ],
        }
        for incident, blocks in found
    ]
    left_out = (
        f"Every incident has its dates, but of the {len(parts):,} parts that single networks have in them, "
        f"only the {MOST_DATED_PARTS:,} with the most blocked measurements have dates of their own."
    )
    return shown, [left_out] if len(parts) > MOST_DATED_PARTS else []


def comparison(report: Report, site_ids: Mapping[SiteKey, int]) -> dict[str, Any] | None:
    if report.comparison is None:
        return None
    changes = [
        {
            "site": site_ids[each.country, each.site],
            "change": each.change,
            "networks": [printable(network) for network in each.networks],
            "mechanism": mechanism_name(each.mechanism),
        }
        for each in report.comparison.changes
        if (each.country, each.site) in site_ids
    ]
    return {"day": str(report.comparison.day), "changes": changes}


def _summary(block: Incident | NetworkBlock) -> dict[str, Any]:
    return {"mechanism": mechanism_name(block.mechanism), "blocked": block.evidence.blocked}


def _dates(evidence: IncidentEvidence) -> dict[str, Any]:
    return {name: _sighting(getattr(evidence, name)) for name in _SIGHTINGS}


def _sighting(sighting: Sighting | None) -> dict[str, Any] | None:
    if sighting is None:
        return None
    return {"time": _time(sighting.time), "network": printable(sighting.network), "link": sighting.link}


def _time(time: datetime) -> str:
    return time.isoformat(" ", "seconds")[:19]
