"""What people decide about an incident. The watcher sees the change, and sends any correction."""

import getpass
from datetime import UTC, datetime
from typing import get_args

import msgspec

from blocksight.analysis.watch.record import Action, Decision, Record
from blocksight.core.errors import InvalidInputError

LONGEST_NOTE, LONGEST_NAME = 4000, 100

_TRIAGE = {"confirm": "confirmed", "dismiss": "dismissed", "reopen": "open"}


def decide(
    record: Record, incident_id: str, action: Action, *, by: str, note: str = "", public: bool = False
) -> Decision:
    """The name and the note stay private unless `public` is set."""
    by, note = _reviewer(by), _text("a note", note, LONGEST_NOTE)
    if action not in get_args(Action):
        raise InvalidInputError(f"a decision is one of {', '.join(get_args(Action))}, not {action!r}")
    if action == "note" and not note:
        raise InvalidInputError("the note is empty")
    with record.transaction():
        incident = record.incident(incident_id)
        [(number,)] = record.run("SELECT coalesce(max(number), 0) + 1 FROM decisions")
        decision = Decision(
            number=number,
            incident_id=incident.id,
            action=action,
            by=by,
            at=datetime.now(UTC),
            note=note,
            public=public,
            seen_until=incident.evidence.last_blocked.time,
        )
        _store(record, decision)
    return decision


def undo(record: Record, incident_id: str, *, by: str, number: int | None = None) -> Decision:
    """Takes back the decision `number`, or the latest. It stays in the private log, with who undid it."""
    by = _reviewer(by)
    with record.transaction():
        standing = _standing(record, record.incident(incident_id).id)
        if not (chosen := [each for each in standing if number in (None, each.number)]):
            which = "decision" if number is None else f"decision {number}"
            raise InvalidInputError(f"incident {incident_id} has no {which} to undo")
        decision = msgspec.structs.replace(chosen[-1], undone_by=by, undone_at=datetime.now(UTC))
        _store(record, decision)
    return decision


def ruling(record: Record, incident_id: str) -> Decision | None:
    """The decision that sets the incident's triage: the latest that is no mere note and was not undone."""
    return next((each for each in reversed(_standing(record, incident_id)) if each.action in _TRIAGE), None)


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return "unknown"


def _standing(record: Record, incident_id: str) -> list[Decision]:
    return [each for each in record.decisions(incident_id) if not each.undone_at]


def _store(record: Record, decision: Decision) -> None:
    name = decision.incident_id
    record.run(
        "REPLACE INTO decisions VALUES (?, ?, ?)", decision.number, name, msgspec.json.encode(decision)
    )
    latest = ruling(record, name)
    triage = _TRIAGE[latest.action] if latest else "open"
    record.run(
        "UPDATE incidents SET triage = ?, revision = ? WHERE id = ?", triage, record.revision() + 1, name
    )


def _reviewer(name: str) -> str:
    if not (name := _text("a name", name, LONGEST_NAME)):
        raise InvalidInputError("a decision needs the name of who made it")
    return name


def _text(noun: str, text: str, longest: int) -> str:
    if len(text := text.strip()) > longest:
        raise InvalidInputError(f"{noun} has at most {longest:,} characters, and this one has {len(text):,}")
    return text.encode(errors="replace").decode()
