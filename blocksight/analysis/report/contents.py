"""Everything that a report says, before it is given a format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from blocksight.analysis.categories import Categories
from blocksight.analysis.database import Database
from blocksight.analysis.incidents import Incident, find_incidents
from blocksight.analysis.report.compare import DayComparison, compare
from blocksight.analysis.report.findings import SiteFinding, find
from blocksight.analysis.report.groups import Group, Groups
from blocksight.analysis.report.overview import Overview, survey
from blocksight.analysis.report.provenance import provenance
from blocksight.core.selection import Selection


@dataclass(frozen=True, kw_only=True)
class Report:
    """Usable while its database is open."""

    overview: Overview
    findings: list[SiteFinding]
    """Sites first, then apps."""
    incidents: Sequence[Incident]
    keys: Sequence[str]
    groups: Iterable[Group]
    """The counts by `keys`; none without keys."""
    comparison: DayComparison | None
    selection: Selection
    provenance: list[tuple[str, str]]
    """What went into the report, as headings with their text."""
    database: Database
    categories: Categories


def build_report(
    database: Database,
    *,
    incidents: Sequence[Incident] | None = None,
    categories: Categories | None = None,
    by: Sequence[str] = (),
    compare_day: date | None = None,
    command: str = "",
) -> Report:
    """Pass `incidents` if they have been found already."""
    incidents = find_incidents(database) if incidents is None else incidents
    categories = categories or Categories()
    overview, findings = survey(database), find(database, incidents, categories)
    return Report(
        overview=overview,
        findings=findings,
        incidents=incidents,
        keys=by,
        groups=Groups(database, by, categories) if by else (),
        comparison=compare(database, compare_day, findings, incidents) if compare_day else None,
        selection=database.selection,
        provenance=provenance(database, overview, command),
        database=database,
        categories=categories,
    )
