"""Everything that a report says, before it is given a format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from blocksight.analysis.categories import Categories
from blocksight.analysis.database import Database
from blocksight.analysis.incidents import Incident, detect, select_incidents
from blocksight.analysis.report.blocks import Blocks, find_blocks
from blocksight.analysis.report.compare import DayComparison, compare
from blocksight.analysis.report.events import DarkDays, Event, dark_days, large_events
from blocksight.analysis.report.findings import SiteFinding, find
from blocksight.analysis.report.grade import grade_sites
from blocksight.analysis.report.groups import SIGNATURE, Group, Groups
from blocksight.analysis.report.overview import Overview, survey
from blocksight.analysis.report.provenance import provenance
from blocksight.analysis.report.recorded import Recorded, read_recorded
from blocksight.analysis.report.signatures import Signatures, find_signatures
from blocksight.core.results.read import read_origin
from blocksight.core.selection import Selection


@dataclass(frozen=True, kw_only=True)
class Report:
    """Usable while its database is open."""

    overview: Overview
    events: list[Event]
    dark_days: list[DarkDays]
    findings: list[SiteFinding]
    """Sites first, then apps."""
    incidents: Sequence[Incident]
    overruled: Sequence[Incident]
    """Those that were dismissed or withdrawn."""
    blocks: Blocks
    keys: Sequence[str]
    groups: Iterable[Group]
    """The counts by `keys`; none without keys."""
    comparison: DayComparison | None
    selection: Selection
    provenance: list[tuple[str, str]]
    """What went into the report, as headings with their text."""
    database: Database
    categories: Categories

    @property
    def by_signature(self) -> bool:
        return SIGNATURE in self.keys

    @cached_property
    def signatures(self) -> Signatures:
        return find_signatures(self.database)

    def countries_with_gaps(self) -> set[str | None]:
        """Where a block could have gone unseen. None stands for every country."""
        gaps = {event.country for event in self.events if event.kind != "wave"}
        return gaps | {each.country for each in self.dark_days}


def build_report(
    database: Database,
    *,
    incidents: Sequence[Incident] | None = None,
    categories: Categories | None = None,
    by: Sequence[str] = (),
    compare_day: date | None = None,
    command: str = "",
) -> Report:
    """`incidents` is a watcher's record. Without it, one that lies beside the results is read."""
    # This comes before any count, since it settles which rows are set aside.
    detected = detect(database)
    if incidents is None:
        recorded = read_recorded(database.sources, has_labels=bool(database.corrections.files))
    else:
        recorded = Recorded(incidents, complete=True)
    standing, overruled = recorded.settle(detected.incidents)
    categories, selection = categories or Categories(), database.selection
    shown = select_incidents(database, standing) if recorded.complete else standing
    blocks = find_blocks(database, shown)
    grade_sites(database, overruled)
    overview, findings = survey(database), find(database, blocks, categories)
    origins = [read_origin(source) for source in database.sources]
    return Report(
        overview=overview,
        events=large_events(shown, detected.silences, selection),
        dark_days=dark_days(database, origins),
        findings=findings,
        incidents=shown,
        overruled=overruled,
        blocks=blocks,
        keys=by,
        groups=Groups(database, by, categories) if by and SIGNATURE not in by else (),
        comparison=compare(database, compare_day, findings, blocks) if compare_day else None,
        selection=selection,
        provenance=provenance(database, overview, origins, command),
        database=database,
        categories=categories,
    )
