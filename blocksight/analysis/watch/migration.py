"""Moves a ledger of state format 1 into a record."""

from datetime import date, datetime

import msgspec

from blocksight.analysis.incidents import Incident
from blocksight.analysis.watch.record import EventKind, Record, Status


class _OldEvent(msgspec.Struct):
    kind: EventKind
    incident: Incident
    printed: bool
    sent: bool
    sent_to: set[str]


class _Ledger(msgspec.Struct):
    salt: str
    knows_the_past: bool
    files: dict[str, str]
    archive_read_until: dict[str, datetime]
    kept_from: date
    incidents: dict[str, Incident]
    events: list[_OldEvent]


def migrate(content: bytes, record: Record) -> None:
    ledger = msgspec.json.decode(content, type=_Ledger)
    with record.transaction():
        record.set_fact("status", Status(salt=ledger.salt, knows_the_past=ledger.knows_the_past))
        record.set_fact("archive_read_until", ledger.archive_read_until)
        record.set_fact("kept_from", ledger.kept_from)
        record.set_fact("migrated", ledger.knows_the_past)
        for name, stamp in ledger.files.items():
            record.run("INSERT INTO files VALUES (?, ?)", name, stamp)
        # The ledger forgot an incident when its results expired, but its events still hold it.
        for incident in (
            {each.incident.id: each.incident for each in ledger.events} | ledger.incidents
        ).values():
            record.put(incident)
            record.run(
                "UPDATE incidents SET told = ? WHERE id = ?",
                "ended" if incident.ended else "open",
                incident.id,
            )
        for event in ledger.events:
            _add(event, record)


def _add(event: _OldEvent, record: Record) -> None:
    incident = event.incident
    number = record.add_event(event.kind, incident)
    # The date that the old feed gave it, so that no feed reader shows it as new.
    time = incident.detected_at if event.kind == "began" else incident.end_detected_at or incident.detected_at
    record.run(
        "UPDATE events SET published_at = ?, printed = ?, stage = ? WHERE number = ?",
        time.isoformat(),
        event.printed,
        "done" if event.sent else "due",
        number,
    )
    for key in () if event.sent else event.sent_to:
        record.run("INSERT INTO deliveries (event, destination, finished) VALUES (?, ?, true)", number, key)
