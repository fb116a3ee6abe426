"""A watcher's record, filled with incidents made to order."""

from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta

from blocksight.analysis.incidents import Findings, Incident, IncidentEvidence, NetworkBlock, Sighting
from blocksight.analysis.incidents.incident import incident_id
from blocksight.analysis.watch.news import add_events, schedule
from blocksight.analysis.watch.state import StateFolder
from blocksight.analysis.watch.tracking import track


def at(hour):
    return datetime(2024, 5, 1, tzinfo=UTC) + timedelta(hours=hour)


def part(network, first, last, ended=False):
    def seen(hour):
        return Sighting(at(hour), network, None, None)

    evidence = IncidentEvidence(
        blocked=5,
        ok=0,
        runs=5,
        last_clean=seen(first - 1),
        first_blocked=seen(first),
        last_blocked=seen(last),
        first_clean=seen(last + 1) if ended else None,
    )
    return NetworkBlock(
        network=network,
        name="Carrier, Ltd.",
        mechanism="tls.reset",
        began=at(first),
        ended=at(last + 1) if ended else None,
        evidence=evidence,
    )


def block(site="news.example", first=10, last=12, ended=False, **fields):
    own = part("AS1", first, last, ended)
    defaults = {
        "id": incident_id("XA", site, at(first + 1), ()),
        "country": "XA",
        "site": site,
        "networks": ["AS1"],
        "mechanism": "tls.reset",
        "state": "ended" if ended else "ongoing",
        "began": own.began,
        "ended": own.ended,
        "detected_at": at(first + 1),
        "end_detected_at": at(last + 6) if ended else None,
        "evidence": own.evidence,
        "by_network": [own],
    }
    return Incident(**defaults | fields)


@contextmanager
def empty_record(folder):
    with StateFolder(folder).own() as record:
        yield record


def find(record, *incidents, hour=12, since=None, kept_from=date.min):
    """What a round does when the detector finds these, and the newest measurement is from `hour`."""
    known = {each.id: each for each in record.incidents()}
    with record.transaction():
        for incident in track(record, known, Findings(list(incidents), [], since), kept_from):
            record.put(incident)
        status = record.status()
        status.newest["XA"] = at(hour)
        record.set_fact("status", status)
        add_events(record, lambda _: True)
        schedule(record, has_destinations=True)
