"""A watcher's one record of each incident, with the events that told of it and what people decided.

It is SQLite, so that several processes can write at once. Each thread opens its own.
"""

import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from blocksight.analysis.incidents import Clue, Hour, Incident
from blocksight.analysis.incidents.incident import IncidentState
from blocksight.analysis.incidents.wording import stands
from blocksight.core.errors import InvalidInputError, NotFoundError, UnavailableError

T = TypeVar("T")
D = TypeVar("D")

PRIVATE_FOLDER = ".watch"

EventKind = Literal["existing", "began", "ended", "withdrawn", "dismissed", "reopened", "silence", "resumed"]
Action = Literal["confirm", "dismiss", "reopen", "note"]

CORRECTIONS = ("withdrawn", "dismissed")

_BUSY_SECONDS = 60


class Event(msgspec.Struct, frozen=True, kw_only=True):
    number: int
    kind: EventKind
    """`existing` is an incident of the past that the first start read."""
    key: str
    """Tells it from every other event of this watcher."""
    published_at: datetime
    incident: Incident | None
    """As the record has it now. None for `silence` and `resumed`, which are about all countries."""
    state: IncidentState | None
    """The incident's, when the event was published."""
    since: datetime | None
    """When a silence began."""

    @property
    def subject(self) -> str | None:
        return self.incident.id if self.incident else None

    @property
    def is_overtaken(self) -> bool:
        """Its claim has since been retracted, or its correction taken back."""
        return self.incident is not None and (self.kind in CORRECTIONS) == stands(self.incident)


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    number: int
    incident_id: str
    action: Action
    by: str
    at: datetime
    note: str
    public: bool
    """Whether `by` and `note` may be published."""
    seen_until: datetime
    """The last blocked measurement that the person could see."""
    undone_by: str | None = None
    undone_at: datetime | None = None


class IncidentDetail(msgspec.Struct, frozen=True):
    """What an incident's page shows besides its fields. It outlives the results."""

    hours: list[Hour]
    clues: list[Clue]
    blocked: int = 0
    """The incident's blocked measurements when the clues were counted."""


class Status(msgspec.Struct, kw_only=True):
    """Only the watcher writes it."""

    salt: str = msgspec.field(default_factory=lambda: secrets.token_hex(16))
    knows_the_past: bool = False
    last_round: datetime | None = None
    interval: float | None = None
    """Seconds between rounds; None with `--once`."""
    failing: list[str] = []
    """The steps that failed in the last round."""
    newest: dict[str, datetime | None] = {}
    """Each country's newest measurement; None for a country that is followed and has none."""
    current: bool = False
    """False while old files are replayed."""
    silent_since: datetime | None = None
    """Set while no measurement arrives from anywhere."""
    public_url: str | None = None
    demo: bool = False


class Record:
    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self._connection = connection
        self._decoded: dict[str, tuple[int, Incident]] = {}

    def run(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        with _explained(self.folder):
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is written inside is kept, or none of it. Other writers wait."""
        self.run("BEGIN IMMEDIATE")
        try:
            with _explained(self.folder), self._connection:
                yield
        except BaseException:
            self._decoded.clear()  # Its revisions will be used again.
            raise

    def fact(self, name: str, kind: type[T], default: D) -> T | D:
        found = self.run("SELECT value FROM facts WHERE name = ?", name)
        return msgspec.json.decode(found[0][0], type=kind) if found else default

    def set_fact(self, name: str, value: object) -> None:
        self.run(
            "INSERT INTO facts VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value "
            "WHERE value != excluded.value",
            name,
            msgspec.json.encode(value),
        )

    def status(self) -> Status:
        return self.fact("status", Status, Status())

    def revision(self) -> int:
        """Rises when any incident or decision changes."""
        return int(self.run("SELECT coalesce(max(revision), 0) FROM incidents")[0][0])

    def revisions(self, after: int = 0) -> dict[str, int]:
        return dict(self.run("SELECT id, revision FROM incidents WHERE revision > ?", after))

    def incidents(self, after: int = 0, since: datetime | None = None) -> list[Incident]:
        """In the order of detection, withdrawn and dismissed ones too.

        `after` is a revision. `since` leaves out those that were known to be over before then.
        """
        return [
            self._whole(each)
            for each in self.outlines(after)
            if since is None or each.end_detected_at is None or each.end_detected_at >= since
        ]

    def outlines(self, after: int = 0) -> list[Incident]:
        """The same, but those that are over lack `by_network`: a long past would fill the memory."""
        found = [self._outline(*each) for each in self.revisions(after).items()]
        return sorted(found, key=lambda each: (each.detected_at, each.country, each.site))

    def incident(self, incident_id: str) -> Incident:
        # Bytes that are no text, as a command line can hold, match nothing.
        name = incident_id.encode(errors="replace").decode()
        for row in self.run("SELECT id, revision FROM incidents WHERE id = ?", name):
            return self._whole(self._outline(*row))
        raise NotFoundError(f"there is no incident {incident_id!r} in this watcher's record")

    def wave(self, wave: str) -> list[Incident]:
        """Those of its incidents that were announced, and still stand."""
        events = self.events_where(
            "kind IN ('existing', 'began') AND json_extract(CAST(body AS TEXT), '$.wave') = ?", wave
        )
        return [event.incident for event in events if event.incident and not event.is_overtaken]

    def detail(self, incident_id: str) -> IncidentDetail | None:
        found = self.run("SELECT detail FROM incidents WHERE id = ? AND detail NOT NULL", incident_id)
        return msgspec.json.decode(found[0][0], type=IncidentDetail) if found else None

    def put(self, incident: Incident, detail: IncidentDetail | msgspec.Raw | None = None) -> None:
        """Leaves its triage as it is, and its detail too if none is given."""
        self.run(
            """
            INSERT INTO incidents (id, revision, body, detail) VALUES (?, ?, ?, ?)
            ON CONFLICT DO UPDATE
            SET revision = excluded.revision, body = excluded.body, detail = coalesce(excluded.detail, detail)
            """,
            incident.id,
            self.revision() + 1,
            msgspec.json.encode(incident),
            None if detail is None else msgspec.json.encode(detail),
        )

    def decisions(self, incident_id: str) -> list[Decision]:
        """The oldest first, private and undone ones too."""
        rows = self.run("SELECT body FROM decisions WHERE incident_id = ? ORDER BY number", incident_id)
        return [msgspec.json.decode(body, type=Decision) for (body,) in rows]

    def public_decisions(self, incident_id: str) -> list[Decision]:
        """The only ones whose names and notes may reach a file, the feed or a message."""
        return [each for each in self.decisions(incident_id) if each.public and not each.undone_at]

    def events(self, limit: int = 500) -> list[Event]:
        """The newest first."""
        return self.events_where("true ORDER BY number DESC LIMIT ?", limit)

    def events_where(self, condition: str, *values: object) -> list[Event]:
        names = ("number", "kind", "key", "published_at", "state", "since")
        rows = self.run(
            f"SELECT id, revision, {', '.join(names)} FROM events "
            f"LEFT JOIN incidents ON id = incident_id WHERE {condition}",
            *values,
        )
        return [
            msgspec.convert(
                dict(
                    zip(names, row, strict=True), incident=name and self._whole(self._outline(name, revision))
                ),
                Event,
            )
            for name, revision, *row in rows
        ]

    def add_event(self, kind: EventKind, incident: Incident | None, since: datetime | None = None) -> int:
        name = incident and incident.id
        [(earlier,)] = self.run("SELECT count(*) FROM events WHERE incident_id IS ? AND kind = ?", name, kind)
        [(number,)] = self.run(
            "INSERT INTO events (kind, key, published_at, incident_id, state, since) "
            "VALUES (?, ?, ?, ?, ?, ?) RETURNING number",
            kind,
            f"{name or 'all'} {kind}" + f" {earlier}" * bool(earlier),
            datetime.now(UTC).isoformat(),
            name,
            incident and incident.state,
            since and since.isoformat(),
        )
        return int(number)

    def mark(self, events: Sequence[Event], change: str) -> None:
        """`change` is SQL, such as `printed = true`."""
        numbers = str([event.number for event in events])
        self.run(f"UPDATE events SET {change} WHERE number IN (SELECT value FROM json_each(?))", numbers)

    def _outline(self, name: str, revision: int) -> Incident:
        """Each revision is decoded once, since a block on hundreds of networks is large."""
        if name not in self._decoded or self._decoded[name][0] < revision:
            now, incident = self._decode(name)
            if incident.end_detected_at is not None:
                incident = msgspec.structs.replace(incident, by_network=[])
            self._decoded[name] = now, incident
        return self._decoded[name][1]

    def _whole(self, outline: Incident) -> Incident:
        return outline if outline.end_detected_at is None else self._decode(outline.id)[1]

    def _decode(self, name: str) -> tuple[int, Incident]:
        [(revision, triage, body)] = self.run(
            "SELECT revision, triage, body FROM incidents WHERE id = ?", name
        )
        return revision, msgspec.structs.replace(msgspec.json.decode(body, type=Incident), triage=triage)


def record_path(folder: Path) -> Path:
    return folder / PRIVATE_FOLDER / "record.sqlite3"


@contextmanager
def open_record(folder: Path) -> Iterator[Record]:
    """The record of the state folder `folder`, which a watcher has made."""
    with _connect(folder, f"{record_path(folder).absolute().as_uri()}?mode=rw") as connection:
        yield Record(folder, connection)


@contextmanager
def new_record(folder: Path, path: Path | None) -> Iterator[Record]:
    """An empty record in the file `path`, or in memory."""
    with _connect(folder, path.absolute().as_uri() if path else ":memory:") as connection:
        with _explained(folder):
            connection.executescript(files(__package__).joinpath("record.sql").read_text("utf-8"))
        record = Record(folder, connection)
        record.set_fact("status", Status())
        yield record


def _connect(folder: Path, uri: str) -> closing[sqlite3.Connection]:
    with _explained(folder):
        return closing(sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, uri=True))


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise UnavailableError(f"cannot use {record_path(folder)}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise InvalidInputError(
            f"{record_path(folder)} is damaged ({error}). Restore it, or delete it to start again with a "
            "summary; the results are kept."
        ) from None
