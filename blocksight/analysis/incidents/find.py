"""From a database of results to its incidents."""

from collections.abc import Sequence
from functools import partial

import pyarrow

from blocksight.analysis.database import Database
from blocksight.analysis.incidents.describe import Links, Measurement, findings
from blocksight.analysis.incidents.detector import Detector
from blocksight.analysis.incidents.incident import Findings, Incident
from blocksight.analysis.incidents.sensitivity import DEFAULT_SENSITIVITY, odds_for

_TEXT, _NUMBER = pyarrow.string(), pyarrow.int64()
_MARKS = pyarrow.schema(
    {
        "number": _NUMBER,
        "country": _TEXT,
        "second": _NUMBER,
        "site": _TEXT,
        "network": _TEXT,
        "failed": pyarrow.bool_(),
    }
)
_SPANS = pyarrow.schema(
    {
        "number": _NUMBER,
        "kind": _TEXT,
        "country": _TEXT,
        "site": _TEXT,
        "network": _TEXT,
        "first": _NUMBER,
        "last": _NUMBER,
    }
)
# A vote has the time of its first measurement, and the run goes on after it.
_REST_OF_A_RUN = 1200
_IN_SPAN = """
    spans.country = rows.country::VARCHAR AND spans.network = rows.network::VARCHAR
    AND epoch(rows.time) BETWEEN spans.first AND spans.last
"""


def detect(database: Database, sensitivity: float = DEFAULT_SENSITIVITY) -> Findings:
    """What touches the selected rows. Every row informs the detector.

    Rows that were set aside as one probe's trouble get their verdict back if they are part of an incident.
    """
    detector = Detector(odds_for(sensitivity))
    detector.read(database)
    if newest := database.skipped.newest():
        detector.advance(int(newest.timestamp()), 0, database.skipped)
    found = findings(detector, partial(_look_up, database), detector.hour if newest else None)
    _register_spans(database, found.incidents)
    database.connection.execute(f"""
        UPDATE measurements SET outcome = verdict WHERE id IN (
            SELECT id FROM context AS rows JOIN spans ON {_IN_SPAN} AND spans.kind = 'allowlist'
            WHERE outcome = 'connection_failing'
            UNION ALL
            SELECT id FROM context AS rows JOIN spans ON {_IN_SPAN} AND spans.site = rows.site::VARCHAR
            WHERE outcome = 'connection_failing' AND NOT silent
        )
    """)
    return found._replace(incidents=select_incidents(database, found.incidents))


def _look_up(database: Database, wanted: set[Measurement]) -> Links:
    listed = list(wanted)
    _register(database, "marks", _MARKS, [(n, code, *mark) for n, (code, mark) in enumerate(listed)])
    ids = dict(
        database.rows("""
            SELECT number, arg_min(id, ((verdict != 'ok') != failed, key))
            FROM context AS rows JOIN marks ON epoch_ms(rows.time) // 1000 = second
                AND marks.site = rows.site::VARCHAR AND marks.network = rows.network::VARCHAR
                AND marks.country = rows.country::VARCHAR
            GROUP BY number
        """)
    )
    details = database.measurements(ids.values()) if ids else {}
    return {listed[number]: (details[row].input, details[row].link) for number, row in ids.items()}


def _register_spans(database: Database, incidents: list[Incident]) -> None:
    spans = [
        (
            number,
            incident.kind,
            incident.country,
            incident.site,
            part.network,
            int(part.evidence.first_blocked.time.timestamp()),
            int(part.evidence.last_blocked.time.timestamp()) + _REST_OF_A_RUN,
        )
        for number, incident in enumerate(incidents)
        for part in incident.by_network
    ]
    _register(database, "spans", _SPANS, spans)


def select_incidents(database: Database, incidents: list[Incident]) -> list[Incident]:
    """Those that hold a selected failure. An outage has none, and concerns every site."""
    _register_spans(database, incidents)
    holding = database.rows(f"""
        WITH rows AS (FROM results WHERE verdict = 'blocked' OR unproven)
        SELECT number FROM rows JOIN spans ON {_IN_SPAN} AND spans.site = rows.site::VARCHAR
        UNION
        SELECT number FROM rows JOIN spans ON {_IN_SPAN} AND spans.kind = 'allowlist'
    """)
    numbers, selection = {number for (number,) in holding}, database.selection

    def is_wanted(outage: Incident) -> bool:
        first, last = outage.evidence.first_blocked.time.date(), outage.evidence.last_blocked.time.date()
        return (
            (not selection.countries or outage.country in selection.countries)
            and (not selection.networks or any(f"AS{each}" in outage.networks for each in selection.networks))
            and (selection.since or last) <= last
            and (selection.until is None or first < selection.until)
        )

    return [each for n, each in enumerate(incidents) if (is_wanted(each) if each.shortfall else n in numbers)]


def _register(
    database: Database, name: str, schema: pyarrow.Schema, rows: Sequence[tuple[object, ...]]
) -> None:
    columns = list(zip(*rows, strict=True))
    database.connection.register(
        name, pyarrow.table(columns, schema=schema) if rows else schema.empty_table()
    )
