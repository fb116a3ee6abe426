"""The desk's pages. Only `triage_form` may read private decisions: the others become published files."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from importlib.metadata import version

import jinja2

from blocksight.analysis.desk.chart import HOUR, charts
from blocksight.analysis.incidents import Hour, Incident, wording
from blocksight.analysis.report import page as report_page
from blocksight.analysis.report.page.assets import content_policy, joined, templates
from blocksight.analysis.report.page.mechanisms import meaning_of
from blocksight.analysis.report.provenance import CREDIT
from blocksight.analysis.watch import triage
from blocksight.analysis.watch.record import IncidentDetail, Record, Status
from blocksight.core.interval import wilson
from blocksight.core.terminal import printable
from blocksight.core.wording import count_of, some_of

_PACKAGE = "blocksight.analysis.desk"
_LISTS = ("ongoing", "stale", "ended", "retracted")
# In each list but the first, so that years of watching do not slow the page.
_MOST_PAST_ROWS = 1_000
# OONI's archive is an hour or two behind.
_OLD_MEASUREMENT = timedelta(hours=3)
_SLOW_ROUND, _BETWEEN_SINGLE_ROUNDS = timedelta(minutes=5), timedelta(hours=2)


@dataclass
class Row:
    """An incident's line on the front page, which is drawn again only when the incident changes."""

    incident: Incident
    """Its outline."""
    record: Record

    @cached_property
    def html(self) -> str:
        return _templates().get_template("row.html").render(incident=self.record.incident(self.incident.id))


def front_page(rows: Iterable[Row], status: Status, has_report: bool) -> str:
    lists: dict[str, dict[str, list[Row]]] = {name: defaultdict(list) for name in _LISTS}
    totals: Counter[str] = Counter()
    for each in sorted(rows, key=_rank, reverse=True):
        incident = each.incident
        name = incident.state if wording.stands(incident) else "retracted"
        totals[name] += 1
        if name == "ongoing" or totals[name] <= _MOST_PAST_ROWS:
            lists[name][incident.wave or incident.id].append(each)
    now = datetime.now(UTC)
    updated = status.last_round or now
    pause = timedelta(seconds=3 * status.interval) if status.interval else _BETWEEN_SINGLE_ROUNDS
    return _page(
        "front",
        lists={name: list(groups.values()) for name, groups in lists.items()},
        totals=totals,
        status=status,
        now=now,
        updated=updated,
        overdue_at=updated + pause + _SLOW_ROUND,
        old_measurement=_OLD_MEASUREMENT,
        has_report=has_report,
    )


def _rank(row: Row) -> tuple[bool, datetime, str]:
    """The newest first, but what cuts off a whole country must not scroll away below single blocks."""
    incident = row.incident
    largest = incident.state == "ongoing" and incident.kind != "block"
    return largest, incident.ended or wording.start(incident), incident.id


def incident_page(record: Record, incident: Incident, status: Status) -> str:
    detail = record.detail(incident.id) or IncidentDetail([], [])
    return _page(
        "incident",
        incident=incident,
        status=status,
        charts=charts(incident, detail.hours),
        elsewhere=_elsewhere(incident, detail.hours),
        clues=detail.clues,
        decisions=record.public_decisions(incident.id),
    )


def _elsewhere(incident: Incident, hours: Sequence[Hour]) -> list[Hour]:
    """What the other networks decided in the block's whole hours."""
    first, last = wording.start(incident), incident.evidence.last_blocked.time - HOUR
    during = (each for each in hours if first <= each.hour <= last and each.blocked + each.ok)
    return [each for each in during if each.network not in incident.networks]


def triage_form(record: Record, incident_id: str | None, reviewer: str) -> str:
    """For one incident, with all that was decided about it; or for those ticked on the front page."""
    incident = record.incident(incident_id) if incident_id else None
    decisions = record.decisions(incident.id) if incident else []
    form = _templates().get_template("triage.html")
    return form.render(incident=incident, decisions=decisions, reviewer=reviewer, limits=triage)


def edition(status: Status) -> str:
    """Changes when every incident's page must be written again, as after an upgrade."""
    return f"{_design()} {status.public_url} {status.demo}"


@cache
def _design() -> str:
    sources = joined(_PACKAGE, "templates", ("frame", "parts", "incident"), "html")
    return hashlib.sha256(f"{version('blocksight')} {_assets('incident')} {sources}".encode()).hexdigest()


def _page(name: str, **values: object) -> str:
    return _templates().get_template(f"{name}.html").render(_assets(name), **values)


@cache
def _assets(page: str) -> dict[str, str]:
    """Each page holds its own, so that it can be published or sent on alone."""
    report = report_page.__name__
    scripts = ("live", "front" if page == "front" else "chart", "triage")
    script = joined(report, "scripts", ["wording"], "js") + joined(_PACKAGE, "scripts", scripts, "js")
    style = joined(report, "styles", ("base", "tables", "charts", "phone", "print"), "css")
    style += joined(_PACKAGE, "styles", ["desk"], "css")
    return {"script": script, "style": style, "policy": content_policy(script, style)}


@cache
def _templates() -> jinja2.Environment:
    environment = templates(_PACKAGE)
    environment.auto_reload = False
    environment.filters |= {"printable": printable, "number": "{:,}".format}
    environment.globals |= {
        "words": wording,
        "count_of": count_of,
        "some_of": some_of,
        "meaning_of": meaning_of,
        "wilson": wilson,
        "HOUR": HOUR,
        "CREDIT": CREDIT,
    }
    return environment
