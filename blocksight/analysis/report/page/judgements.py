"""What the report concludes under each network and mechanism that a reader can choose.

The page's scripts only add up counts. Grades, dates and changes are looked up in what is listed here, which
comes from the code that the terminal uses, so the two cannot disagree.
"""

from collections.abc import Mapping
from datetime import datetime
from heapq import nlargest
from typing import Any

import numpy as np

from blocksight.analysis.database import Database
from blocksight.analysis.incidents import Sighting
from blocksight.analysis.report import phrases
from blocksight.analysis.report.blocks import Block, Scope, SiteKey, by_scope
from blocksight.analysis.report.compare import find_shifts
from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.grade import EVIDENCE
from blocksight.analysis.report.page.cells import Column, narrowest
from blocksight.analysis.report.page.mechanisms import mechanism_name
from blocksight.analysis.report.signatures import FINGERPRINT_COLUMNS, as_fingerprint
from blocksight.core.terminal import printable

MOST_LINKED_PARTS = 10_000
GRADES = [*EVIDENCE, "dismissed"]

Record = dict[str, Any]


def grade_columns(database: Database) -> tuple[dict[str, Column], list[str]]:
    """The table `grades`, and the mechanisms that it names. Ids are one higher, since 0 stands for NULL."""
    named = database.rows("SELECT DISTINCT mechanism FROM grades WHERE mechanism IS NOT NULL ORDER BY 1")
    mechanisms = [name for (name,) in named]
    columns = database.connection.execute(
        """
        SELECT page_sites.id AS grade_site, coalesce(page_networks.id + 1, 0) AS grade_network,
            coalesce(list_position($mechanisms::VARCHAR[], mechanism), 0) AS grade_mechanism,
            list_position($grades, evidence) - 1 AS grade, partial::INTEGER AS grade_partial,
            coalesce(blocked_during, 0) AS grade_blocked, coalesce(decided_during + 1, 0) AS grade_decided,
            unproven AS grade_unproven
        FROM grades JOIN page_sites USING (country, site) LEFT JOIN page_networks USING (country, network)
        ORDER BY grade_site, grade_network, grade_mechanism
        """,
        {"mechanisms": mechanisms, "grades": GRADES},
    ).fetchnumpy()
    packed = {name: narrowest(np.asarray(column)) for name, column in columns.items()}
    return packed, [mechanism_name(name) for name in mechanisms]


def blocks(report: Report, site_ids: Mapping[SiteKey, int]) -> tuple[list[Record], list[str]]:
    """Each block with the scopes that show it so, and a sentence if some lack their links."""
    shown: dict[tuple[object, ...], tuple[Block, list[str]]] = {}
    for site in filter(site_ids.__contains__, report.blocks):
        for scope, own in by_scope(report.blocks[site]).items():
            for block in own:
                look = block.incident.id, *((part.dates, part.blocked, part.decided) for part in block.parts)
                shown.setdefault(look, (block, []))[1].append(_key(scope))
    parts = [block for block, scopes in shown.values() if all(each[0] != " " for each in scopes)]
    unlinked = set(map(id, parts)) - set(map(id, nlargest(MOST_LINKED_PARTS, parts, key=_blocked)))
    left_out = (
        f"Of the {len(parts):,} parts that single networks have in incidents, only the {MOST_LINKED_PARTS:,} "
        "with the most blocked measurements link to them."
    )
    records = [
        _block(block, id(block) not in unlinked)
        | {"site": site_ids[block.incident.country, block.incident.site], "scopes": scopes}
        for block, scopes in shown.values()
    ]
    return records, [left_out] if unlinked else []


def _key(scope: Scope) -> str:
    """As `scopeKey` in data.js spells it."""
    mechanism = "" if scope.mechanism is None else mechanism_name(scope.mechanism)
    return f"{printable(scope.network or '')} {mechanism}"


def _blocked(block: Block) -> int:
    return sum(part.blocked for part in block.parts)


def _block(block: Block, linked: bool) -> Record:
    incident, dates = block.incident, block.dates()

    def sighting(seen: Sighting | None) -> Record | None:
        if seen is None:
            return None
        link = seen.link if linked else None
        return {"time": time_text(seen.time), "network": printable(seen.network), "link": link}

    ways = {part.mechanism or each.mechanism for part in block.parts for each in part.whole.by_mechanism}
    record = {
        "id": incident.id,
        "wave": incident.wave,
        "state": block.state,
        "mechanism": mechanism_name(block.mechanism),
        "mixed": len(ways) > 1,
        "partial": incident.extent == "partial",
        "networks": [printable(network) for network in block.networks],
        "during": (_blocked(block), sum(part.decided for part in block.parts)),
        "unproven": sum(part.unproven for part in block.parts),
        "took_over": dates.took_over,
        "gave_way": dates.gave_way,
        "last_clean": sighting(dates.last_clean),
        "first_blocked": sighting(dates.first_blocked),
        "last_blocked": sighting(dates.last_blocked),
        "first_clean": sighting(dates.first_clean),
    }
    return {name: value for name, value in record.items() if value}


def comparison(report: Report, site_ids: Mapping[SiteKey, int]) -> Record | None:
    if report.comparison is None:
        return None
    shifts = find_shifts(report.database, report.comparison.day, report.blocks, every_scope=True)
    changes = [
        {
            "site": site_ids[site],
            "scope": _key(scope),
            "change": shift.change,
            "networks": [printable(network) for network in shift.networks],
            "throughout": [printable(network) for network in shift.blocked_throughout],
            "when": phrases.change_dates(shift),
            "link": shift.link,
        }
        for (site, scope), own in shifts.items()
        if site in site_ids
        for shift in own
    ]
    return {"day": str(report.comparison.day), "changes": changes}


def signatures(report: Report) -> Record:
    listed = [
        {
            "country": printable(each.country),
            "scope": _key(scope),
            **{name: printable(cell) for name, cell in phrases.signature_cells(each).items()},
            "reason": printable(each.reason),
            "link": each.link,
            "saved": as_fingerprint(each),
        }
        for scope, own in report.signatures.by_scope.items()
        for each in own
    ]
    return {"listed": listed, "columns": FINGERPRINT_COLUMNS}


def time_text(time: datetime) -> str:
    return time.isoformat(" ", "seconds")[:19]
