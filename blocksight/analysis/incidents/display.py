"""Incidents on a terminal."""

from collections.abc import Sequence
from datetime import datetime

from rich import box
from rich.console import Console
from rich.table import Table

from blocksight.analysis.incidents.incident import Incident
from blocksight.core.terminal import plain
from blocksight.core.wording import count_of

_STYLES = {"ongoing": "bold red", "ended": "green", "stale": "yellow", "withdrawn": "dim"}
_NAMED_NETWORKS = 2


def print_incidents(incidents: Sequence[Incident], console: Console) -> None:
    if not incidents:
        console.print("No incidents: these results show no site or app that most probes found blocked.")
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, caption="Times are in UTC.", caption_justify="left")
    for heading in ("where", "site", "state", "how", "networks", "began", "ended", "blocked"):
        table.add_column(heading, overflow="fold", justify="right" if heading == "blocked" else "left")
    for incident in incidents:
        evidence, networks = incident.evidence, incident.networks
        table.add_row(
            plain(incident.country),
            plain(incident.site),
            plain(incident.state, _STYLES[incident.state]),
            plain(incident.mechanism),
            plain(
                ", ".join(networks)
                if len(networks) <= _NAMED_NETWORKS
                else count_of(len(networks), "network")
            ),
            _minute(incident.began) or f"by {_minute(evidence.first_blocked.time)}",
            _minute(incident.ended),
            f"{evidence.blocked:,} of {evidence.blocked + evidence.ok:,}",
        )
    console.print(table)


def _minute(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M}" if time else ""
