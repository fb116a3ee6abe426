"""Lets labels overrule the classifier's verdicts."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

import duckdb
import pyarrow

from blocksight.core.errors import InvalidInputError
from blocksight.core.labels import Candidate, Label, Labels, match_labels
from blocksight.core.labels.label import LAYERS
from blocksight.core.result import Subject
from blocksight.core.wording import count_of, some_of

# For a block that the classifier missed, and so named no mechanism for.
LABELLED_MECHANISMS = ("labelled", *(f"{layer}.labelled" for layer in LAYERS))

_SCHEMA = pyarrow.schema({"id": pyarrow.int64(), "verdict": pyarrow.string(), "mechanism": pyarrow.string()})
_BATCH_ROWS = 20_000


class Corrections(NamedTuple):
    files: Sequence[str] = ()
    labelled: int = 0
    """Measurements that have a label."""
    changed: int = 0
    """Those whose outcome the label changed."""
    warnings: Sequence[str] = ()


def apply_labels(
    connection: duckdb.DuckDBPyConnection, files: Sequence[Labels], must_match: bool = True
) -> Corrections:
    """Where two files label one measurement, the later wins: it is the later round of checking.

    A watcher loads a slice of its results, where a file need not match any.
    """
    judged: dict[int, Label] = {}
    warnings = []
    for labels in files:
        ids: list[int] = []
        try:
            matches = match_labels(
                _as_coarse_as_results(connection, labels), _candidates(connection, labels, ids)
            )
        except InvalidInputError:  # Its message would count the candidates, not the results.
            if not must_match:
                continue
            raise InvalidInputError(
                f"{labels.source}: no label matches these results by measurement_uid, or by report_id, input "
                "and measurement_start_time"
            ) from None
        judged |= {ids[row]: label for row, label in matches.by_row.items() if not label.uncertain}
        # A sheet is seldom filled in to its end, and a blank row changes nothing.
        notes = [note for note in (*labels.warnings, *matches.warnings) if note != labels.blanks]
        if unsure := [label.place for label in matches.by_row.values() if label.uncertain]:
            notes.append(f"Left out {count_of(len(unsure), 'uncertain label')}: {some_of(unsure)}.")
        warnings += [f"{labels.source}: {note}" for note in notes]
    rows = [{"id": row, **_judgement(label)} for row, label in judged.items()]
    connection.register("judged", pyarrow.Table.from_pylist(rows, _SCHEMA))
    connection.execute("""
        CREATE TABLE corrections AS
        SELECT id, measurements.verdict AS was, outcome,
            -- "Not censored" is as true of a site that is down as of one that loads.
            if(judged.verdict = 'ok' AND was = 'down', 'down', judged.verdict) AS now,
            if(now = was, measurements.mechanism::VARCHAR, judged.mechanism) AS mechanism
        FROM measurements JOIN judged USING (id);

        UPDATE measurements
        SET verdict = now, outcome = now, mechanism = corrections.mechanism, labelled = true,
            silent = false, unproven = false
        FROM corrections WHERE measurements.id = corrections.id
    """)
    connection.unregister("judged")
    [(changed,)] = connection.execute("SELECT count(*) FROM corrections WHERE now != outcome").fetchall()
    return Corrections([labels.source for labels in files], len(judged), changed, warnings)


def _as_coarse_as_results(connection: duckdb.DuckDBPyConnection, labels: Labels) -> Labels:
    """A result whose seconds a spreadsheet dropped lies at the start of its minute, before its label."""
    [(seconds,)] = connection.execute("SELECT greatest(max(seconds) - 1, 0) FROM measurements").fetchall()
    slack = timedelta(seconds=seconds)
    widened = [
        label._replace(spans=tuple(span._replace(start=span.start - slack) for span in label.spans))
        for label in labels.labels
    ]
    return labels._replace(labels=widened)


def _judgement(label: Label) -> dict[str, str]:
    if label.censored:
        return {"verdict": "blocked", "mechanism": f"{label.layer}.labelled".lstrip(".")}
    return {
        "verdict": "unknown" if label.censored is None else "down" if label.down else "ok",
        "mechanism": "",
    }


def _candidates(connection: duckdb.DuckDBPyConnection, labels: Labels, ids: list[int]) -> Iterator[Candidate]:
    """The rows that some label may be about. Appends each one's measurement to `ids`."""
    keys = [(label.measurement_uid.lower(), label.report_id, label.input) for label in labels.labels]
    connection.register("keys", pyarrow.table(list(zip(*keys, strict=True)), ["uid", "report", "url"]))
    # A copy that lost may be the one with the uid.
    connection.execute("""
        SELECT coalesce(winner, named.id), report_id, measurement_uid, input, time::VARCHAR
        FROM (
            SELECT id, report_id, measurement_uid, input FROM stored
            WHERE lower(measurement_uid) IN (SELECT uid FROM keys WHERE uid != '')
                OR hash(report_id, trim(coalesce(input, ''))) IN (SELECT hash(report, url) FROM keys)
                OR trim(input) IN (SELECT url FROM keys WHERE report = '' AND url != '')
        ) AS named
        LEFT JOIN losers USING (id)
        JOIN measurements ON measurements.id = coalesce(winner, named.id)
        ORDER BY named.id
    """)
    while rows := connection.fetchmany(_BATCH_ROWS):
        for measurement, *names in rows:
            ids.append(measurement)
            yield Candidate(Subject(*names), measurement, "")
