"""Incidents on a terminal."""

from collections.abc import Sequence
from datetime import datetime

from rich import box
from rich.console import Console
from rich.table import Table

from blocksight.analysis.incidents import wording
from blocksight.analysis.incidents.incident import Incident
from blocksight.core.terminal import plain
from blocksight.core.wording import count_of, some_of

_STYLES = {"ongoing": "bold red", "ended": "green", "stale": "yellow"}
_NAMED_NETWORKS = 2


def print_incidents(incidents: Sequence[Incident], console: Console) -> None:
    if not incidents:
        console.print("No incidents: these results show no block that several probes found, and no outage.")
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, caption="Times are in UTC.", caption_justify="left")
    for heading in ("where", "what", "state", "how", "networks", "began", "ended", "blocked", "id"):
        table.add_column(heading, overflow="fold", justify="right" if heading == "blocked" else "left")
    for incident in incidents:
        evidence, networks = incident.evidence, incident.networks
        table.add_row(
            plain(incident.country),
            plain(_what(incident)),
            plain(wording.state(incident), _STYLES[incident.state] if wording.stands(incident) else "dim"),
            plain(incident.mechanism),
            plain(
                ", ".join(networks)
                if len(networks) <= _NAMED_NETWORKS
                else count_of(len(networks), "network")
            ),
            _minute(incident.began) or f"by {_minute(evidence.first_blocked.time)}",
            _minute(incident.ended),
            "" if incident.shortfall else f"{evidence.blocked:,} of {evidence.blocked + evidence.ok:,}",
            plain(incident.id),
        )
    console.print(table)


def _what(incident: Incident) -> str:
    if incident.kind == "outage":
        return "measurements stopped arriving"
    if incident.kind == "allowlist":
        return "nearly every site" + (f" but {some_of(incident.still_loads)}" if incident.still_loads else "")
    return incident.site + " (partly)" * (incident.extent == "partial")


def _minute(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M}" if time else ""
