"""The measurements that the page points to: examples of each block, and those that labels corrected."""

from importlib.resources import files
from typing import Any

from blocksight.analysis.database import Database
from blocksight.analysis.report.page.judgements import time_text
from blocksight.analysis.report.page.mechanisms import mechanism_name
from blocksight.core.terminal import printable

MOST_EXAMPLE_GROUPS = 15_000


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
            "time": time and time_text(time),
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


def corrections(database: Database) -> list[tuple[Any, ...]]:
    """How many labels turned which outcome into which, by the ids of the site and the network."""
    return database.rows("""
        SELECT page_sites.id, page_networks.id, corrections.outcome, now, count(*)
        FROM corrections JOIN (SELECT id, country, site, network FROM results WHERE labelled) USING (id)
        JOIN page_sites USING (country, site) JOIN page_networks USING (country, network)
        GROUP BY ALL ORDER BY ALL
    """)
