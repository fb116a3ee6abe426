"""Writes the measurements that findings rest on as a sheet, which is a label file once it is filled in."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from blocksight.analysis.database import Database, MeasurementDetails
from blocksight.analysis.incidents import Incident
from blocksight.analysis.report.contents import Report, build_report
from blocksight.analysis.report.grade import EVIDENCE
from blocksight.analysis.report.make import open_selected
from blocksight.core.errors import InvalidInputError
from blocksight.core.files.sources import Source
from blocksight.core.labels.label import can_label, is_judged
from blocksight.core.results.write import replacing, write_csv
from blocksight.core.selection import Selection
from blocksight.core.tables.read import field_name, read_table, text_lines

SHEET_FORMAT_VERSION = 1

# Under the header, in Excel and in LibreOffice.
_SPREADSHEET_ROWS = 1_048_575
_HEADER = (
    *("country", "site", "evidence", "censored", "note", "verdict", "mechanism", "reason", "explorer_url"),
    *("role", "probability", "network", "network_name", "kind"),
    *("measurement_start_time", "input", "report_id", "measurement_uid", "format_version"),
)
_BATCH_ROWS = 10_000


class WrittenSheet(NamedTuple):
    rows: int
    sites: int
    cautions: list[str]


def check_sheet(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise InvalidInputError(f"the name {path} must end in .csv")
    if path.is_file():
        with path.open("rb") as stream:
            table = read_table(text_lines(stream), can_label, ())
            if table and any(is_judged(fields) for _, fields in table.rows):
                raise InvalidInputError(
                    f"{path} already holds labels, which would be lost; name another file"
                )


def parse_grades(evidence: str | Iterable[str] | None) -> list[str]:
    listed = [evidence] if isinstance(evidence, str) else evidence or []
    grades = [field_name(grade) for each in listed for grade in each.split(",")]
    if not set(grades) <= set(EVIDENCE):
        raise InvalidInputError(f"--evidence takes any of {', '.join(EVIDENCE)}.")
    return grades


def make_sheet(
    sources: list[Source],
    path: Path,
    *,
    selection: Selection | None = None,
    labels: Sequence[Path] = (),
    grades: Sequence[str] = (),
    per_site: int | None = None,
) -> WrittenSheet:
    """Rows that `labels` has judged already are left out."""
    check_sheet(path)
    with open_selected(sources, selection, labels, [path]) as database:
        _choose_rows(build_report(database), grades)
        if per_site:
            _sample(database, per_site)
        with replacing(path) as scratch:
            write_csv(_HEADER, _rows(database), scratch)
        [(rows, sites)] = database.rows("SELECT count(*), count(DISTINCT place) FROM sheet")
    too_long = f"A spreadsheet opens only {_SPREADSHEET_ROWS:,} rows; --per_site makes the sheet shorter."
    return WrittenSheet(rows, sites, [*database.cautions, *[too_long] * (rows > _SPREADSHEET_ROWS)])


def _choose_rows(report: Report, grades: Sequence[str]) -> None:
    database = report.database
    findings = [each for each in report.findings if not grades or each.evidence in grades]
    listed = [
        (each.country, each.site, each.evidence, each.kind, str(place)) for place, each in enumerate(findings)
    ]
    database.register("listed", ["country", "site", "evidence", "kind", "place"], listed)
    database.register(
        "bounds", ["country", "site", "network", "url", "time", "verdict", "role"], _bounds(report.incidents)
    )
    database.connection.execute("""
        CREATE OR REPLACE TABLE sheet AS
        SELECT id, key, place::INTEGER AS place, listed.country, listed.site, evidence, kind,
            results.verdict, mechanism, results.network, network_name, results.time,
            coalesce(role, replace(if(outcome = 'unknown', 'inferred', outcome::VARCHAR), '_', ' ')) AS role
        FROM results JOIN (SELECT country, site, telling FROM flagged) USING (country, site)
        JOIN listed ON listed.country = results.country::VARCHAR AND listed.site = results.site::VARCHAR
        LEFT JOIN (SELECT * EXCLUDE (role), min(role) AS role FROM bounds GROUP BY ALL) AS bounds
            ON bounds.time::TIMESTAMP = results.time AND bounds.country = listed.country
            AND bounds.site = listed.site AND bounds.network = results.network::VARCHAR
            AND bounds.url = results.url::VARCHAR AND (bounds.verdict = 'ok') = (results.verdict = 'ok')
        WHERE (results.verdict = 'blocked' OR role IS NOT NULL OR (unproven AND telling = 'unknown'))
            AND NOT labelled
    """)


def _bounds(incidents: Sequence[Incident]) -> list[tuple[str, ...]]:
    """The measurements that fix the incidents' dates."""
    return [
        (
            incident.country,
            incident.site,
            each.network,
            each.input or "",
            f"{each.time:%Y-%m-%d %H:%M:%S}",
            verdict,
            role,
        )
        for incident in incidents
        for each, verdict, role in (
            (incident.evidence.last_clean, "ok", "last clean"),
            (incident.evidence.first_blocked, "blocked", "first blocked"),
            (incident.evidence.first_clean and incident.evidence.last_blocked, "blocked", "last blocked"),
            (incident.evidence.first_clean, "ok", "first clean"),
        )
        if each
    ]


def _sample(database: Database, per_site: int) -> None:
    """Keep the rows that fix dates first, and then take turns among the networks and mechanisms."""
    database.connection.execute(f"""
        CREATE OR REPLACE TABLE sheet AS
        SELECT * EXCLUDE (turn)
        FROM (
            SELECT *, row_number() OVER (PARTITION BY place, network, mechanism ORDER BY key) AS turn
            FROM sheet
        )
        QUALIFY row_number() OVER (
            PARTITION BY place
            ORDER BY role = 'connection failing', role IN ('blocked', 'inferred'), turn, key
        ) <= {per_site:d}
    """)


def _rows(database: Database) -> Iterator[tuple[object, ...]]:
    database.connection.execute(f"""
        SELECT country, site, evidence, verdict, mechanism, role, network, network_name, kind,
            if(time IS NULL, NULL, measurement_start_time), {", ".join(MeasurementDetails._fields)}
        FROM details JOIN sheet USING (id) ORDER BY place, time, key
    """)
    while rows := database.connection.fetchmany(_BATCH_ROWS):
        for country, site, evidence, verdict, mechanism, role, network, name, kind, time, *named in rows:
            details = MeasurementDetails(*named)
            yield (
                *(country, site, evidence, "", "", verdict, mechanism, details.reason, details.link),
                *(role, details.probability, network, name, kind),
                *(time, details.input, details.report_id, details.measurement_uid, SHEET_FORMAT_VERSION),
            )
