"""Finds an incident's measurements among the watcher's results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import pyarrow
import pyarrow.compute

from blocksight.analysis.database.load import scratch_database
from blocksight.analysis.incidents import EVERY_SITE, Clue, Hour, Incident
from blocksight.analysis.incidents.describe import Measurement
from blocksight.analysis.incidents.detector import END_OF_TIME
from blocksight.analysis.incidents.votes import DAY, HOUR, Mark, moment
from blocksight.analysis.ooni import explorer_link
from blocksight.analysis.watch.day_files import DayFiles

_PLACE = ["probe_cc", "probe_asn", "domain", "verdict"]
_IDS = ["measurement_uid", "report_id", "input"]
_CLUES = ["address", "certificate_issuer", "redirect_host", "fingerprint", "reason"]
_AROUND, _MOST_CLUES = 2 * DAY, 3
_MEMORY_LIMIT = "300MB"
_OF_SPAN = "coalesce(probe_cc, 'ZZ') = country AND second >= first AND second < last"
# Two joins, since one with OR could use no hash table.
_JOINED = f"""
    joined AS (
        FROM rows JOIN spans ON {_OF_SPAN} AND domain = site
        UNION ALL FROM rows JOIN spans ON {_OF_SPAN} AND site = '{EVERY_SITE}'
    )
"""


def links_of(files: DayFiles, wanted: set[Measurement]) -> dict[Measurement, tuple[str | None, str | None]]:
    times, links = pyarrow.array({mark.time for _, mark in wanted}, pyarrow.int64()), {}
    for table in files.read({mark.time - mark.time % HOUR for _, mark in wanted}, _PLACE + _IDS):
        for row in table.filter(pyarrow.compute.is_in(table["second"], times)).to_pylist():
            failed = row["verdict"] != "ok"
            mark = Mark(row["second"], row["domain"], row["probe_asn"] or "AS0", failed)
            link = row["input"], explorer_link(*(row[name] for name in _IDS))
            links[row["probe_cc"] or "ZZ", mark] = link
            # A label can have changed the verdict.
            links.setdefault((row["probe_cc"] or "ZZ", mark._replace(failed=not failed)), link)
    return {key: link for key, link in links.items() if key in wanted}


def hourly(files: DayFiles, incidents: Sequence[Incident], since: datetime | None) -> dict[str, list[Hour]]:
    query = f"""
        WITH {_JOINED}
        SELECT id, second // {HOUR} * {HOUR}, coalesce(probe_asn, 'AS0'),
            count_if(verdict = 'blocked'), count_if(verdict = 'ok'),
            count_if(verdict NOT IN ('blocked', 'ok')),
            count(DISTINCT hash(coalesce(probe_key, run_id, report_id))),
            coalesce(max(probe_network_name), '')
        FROM joined GROUP BY ALL ORDER BY ALL
    """
    columns = [*_PLACE, "probe_key", "run_id", "report_id", "probe_network_name"]
    hours: dict[str, list[Hour]] = {incident.id: [] for incident in incidents}
    for name, hour, *counts in _ask(query, files, columns, _spans(incidents, since, _AROUND)):
        hours[name].append(Hour(moment(hour), *counts))
    return hours


def clues(files: DayFiles, incidents: Sequence[Incident], since: datetime | None) -> dict[str, list[Clue]]:
    query = f"""
        WITH {_JOINED}, failed AS (
            FROM joined WHERE verdict IN ('blocked', 'unknown') AND list_contains(networks, probe_asn)
        )
        SELECT id, field, value, count(*) AS rows, arg_max(({", ".join(_IDS)}), second)
        FROM (UNPIVOT failed ON {", ".join(_CLUES)} INTO NAME field VALUE value)
        WHERE value != '' GROUP BY id, field, value
        QUALIFY row_number() OVER (PARTITION BY id, field ORDER BY rows DESC, value) <= {_MOST_CLUES}
        ORDER BY id, list_position({_CLUES}, field), rows DESC, value
    """
    found = defaultdict(list)
    spans = _spans([each for each in incidents if each.kind != "outage"], since, 0)
    for name, field, value, count, ids in _ask(query, files, _PLACE + _IDS + _CLUES, spans):
        found[name].append(Clue(field, value, count, explorer_link(*ids)))
    return {incident.id: found[incident.id] for incident in incidents}


def _spans(incidents: Sequence[Incident], since: datetime | None, around: int) -> list[dict[str, Any]]:
    earliest = int(since.timestamp()) if since else 0
    return [
        {
            "id": each.id,
            "country": each.country,
            "site": each.site,
            "networks": each.networks,
            "first": max(
                int(each.evidence.first_blocked.time.timestamp() - around) // HOUR * HOUR,
                earliest - earliest % HOUR,
            ),
            "last": int(each.ended.timestamp()) + around if each.ended else END_OF_TIME,
        }
        for each in incidents
    ]


def _ask(
    query: str, files: DayFiles, columns: list[str], spans: list[dict[str, Any]]
) -> list[tuple[Any, ...]]:
    """The query sees `spans`, and `rows`: the results of their hours, which are read a file at a time."""
    periods = {(span["first"], span["last"]) for span in spans}
    hours = {hour for hour in files.rows_by_hour() if any(first <= hour < last for first, last in periods)}
    if not hours:
        return []
    schema = pyarrow.schema(dict.fromkeys(columns, pyarrow.string()) | {"second": pyarrow.int64()})
    sites = {span["site"] for span in spans}

    def batches() -> Iterator[pyarrow.RecordBatch]:
        for table in files.read(hours, columns):
            if EVERY_SITE not in sites:
                table = table.filter(pyarrow.compute.field("domain").isin(sites))
            yield from table.select(schema.names).cast(schema).to_batches()

    with scratch_database(_MEMORY_LIMIT) as (connection, _):
        connection.register("spans", pyarrow.Table.from_pylist(spans))
        connection.register("stream", pyarrow.RecordBatchReader.from_batches(schema, batches()))
        connection.execute("CREATE TABLE rows AS FROM stream")
        return connection.execute(query).fetchall()
