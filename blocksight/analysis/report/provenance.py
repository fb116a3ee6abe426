"""What went into a report, in words for its reader."""

import os
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from importlib.metadata import version

from blocksight.analysis.database import Database
from blocksight.analysis.database.corrections import Corrections
from blocksight.analysis.database.partitions import partition_of
from blocksight.analysis.report.overview import Overview
from blocksight.core.results.read import Origin
from blocksight.core.selection import Selection
from blocksight.core.terminal import printable
from blocksight.core.wording import count_of, some_of

CREDIT = (
    "Measurements by the volunteers of OONI, the Open Observatory of Network Interference (ooni.org), under "
    "CC BY-NC-SA 4.0. The verdicts are blocksight's, not OONI's."
)


def credit(overview: Overview) -> str:
    """OONI's name and licence go only on the measurements that it received."""
    others = overview.counts.measurements - overview.counts.error - overview.from_ooni
    if not overview.from_ooni:
        return "The verdicts are blocksight's."
    exception = f" That does not cover {count_of(others, 'measurement')} from elsewhere." if others else ""
    return CREDIT + exception


def provenance(
    database: Database, overview: Overview, origins: Sequence[Origin], command: str
) -> list[tuple[str, str]]:
    """Headings with their text."""
    inputs = dict.fromkeys(name for origin in origins for name in _inputs(origin))
    commands = dict.fromkeys(origin.command for origin in origins if origin.command)
    names = (part.dataset if (part := partition_of(source)) else source.name for source in database.sources)
    corrected = database.rows("""
        SELECT site FROM results SEMI JOIN (FROM corrections WHERE now != outcome) USING (id)
        GROUP BY site ORDER BY count(*) DESC, site
    """)
    parts = {
        "Results": some_of(list(dict.fromkeys(names))),
        "Measurements from": some_of(list(inputs)),
        "Classified by": some_of(list(commands)),
        "Filters": describe_selection(database.selection),
        "Versions": f"blocksight {version('blocksight')}; model {', '.join(overview.models) or 'none'}; "
        f"fingerprints {', '.join(overview.fingerprints) or 'none'}",
        "Corrections": describe_corrections(database.corrections) or "none",
        "Corrected": some_of([site for (site,) in corrected]),
        "Command": command,
    }
    return [(heading, printable(without_home(text))) for heading, text in parts.items() if text]


def without_home(text: str) -> str:
    """A report is published, and the name of a home folder is often its owner's."""
    home = os.path.expanduser("~").rstrip(os.sep)
    return text.replace(home + os.sep, "~" + os.sep) if home else text


def describe_selection(selection: Selection) -> str:
    parts = {
        "country": ", ".join(sorted(selection.countries)),
        "network": ", ".join(f"AS{number}" for number in sorted(selection.networks)),
        "domain": ", ".join(sorted(selection.domains)),
        "from": selection.since,
        "before": selection.until,
    }
    return "; ".join(f"{name} {value}" for name, value in parts.items() if value)


def describe_corrections(corrections: Corrections) -> str:
    if not corrections.files:
        return ""
    return (
        f"{count_of(corrections.labelled, 'label')} from {some_of(corrections.files)} "
        f"changed {count_of(corrections.changed, 'verdict')}"
    )


def _inputs(origin: Origin) -> Iterator[str]:
    yield from origin.files
    if archive := origin.archive:
        last = (
            f" to {archive.until - timedelta(days=1)}"
            if archive.until and archive.until > date.min
            else " on"
        )
        tests = f" ({', '.join(archive.tests)})" if archive.tests else ""
        yield f"OONI's archive for {', '.join(archive.countries)}{tests}, {archive.since}{last}"
