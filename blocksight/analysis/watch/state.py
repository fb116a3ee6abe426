"""The state folder: what one watcher has read, found and sent."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Literal

import filelock
import msgspec

from blocksight.analysis.incidents import Incident
from blocksight.core.errors import InvalidInputError
from blocksight.core.results.write import replacing

STATE_FORMAT_VERSION = 1

EventKind = Literal["existing", "began", "ended"]


class IncidentEvent(msgspec.Struct):
    kind: EventKind
    """`existing` is an incident of the past that the first start read."""
    incident: Incident
    printed: bool = False
    sent: bool = False
    """Every destination has had it."""
    sent_to: set[str] = msgspec.field(default_factory=set)


class Ledger(msgspec.Struct, kw_only=True):
    format_version: int = STATE_FORMAT_VERSION
    salt: str = msgspec.field(default_factory=lambda: secrets.token_hex(16))
    knows_the_past: bool = False
    files: dict[str, str] = {}
    """Each file that was read whole, with a stamp that changes when the file does."""
    archive_read_until: dict[str, datetime] = {}
    """By what was asked of the archive."""
    kept_from: date = date.min
    """The results of earlier days have expired."""
    incidents: dict[str, Incident] = {}
    events: list[IncidentEvent] = []


class _Stamp(msgspec.Struct):
    format_version: int


class StateFolder:
    """Its own files are hidden, so that `report` and `incidents` can be given the whole folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.results = folder / "results"
        self.page = folder / "report.html"
        self.feed = folder / "incidents.atom"
        self.history = folder / ".watch" / "history.sqlite3"
        self._ledger_path = folder / ".watch" / "ledger.json"
        self.ledger = self._load()
        self._saved = b""

    def save(self) -> None:
        """After a failure the ledger in memory stays ahead, and the next call catches up."""
        if (content := msgspec.json.encode(self.ledger)) != self._saved:
            with replacing(self._ledger_path) as scratch:
                scratch.write_bytes(content)
            self._saved = content

    def _load(self) -> Ledger:
        if not self._ledger_path.exists():
            return Ledger()
        content = self._ledger_path.read_bytes()
        try:
            if (version := msgspec.json.decode(content, type=_Stamp).format_version) > STATE_FORMAT_VERSION:
                raise InvalidInputError(
                    f"{self.folder} has state format {version}, and this release reads up to "
                    f"{STATE_FORMAT_VERSION}; upgrade blocksight"
                )
            return msgspec.json.decode(content, type=Ledger)
        except ValueError as error:
            raise InvalidInputError(
                f"{self._ledger_path} is damaged ({error}). Delete it to start again with a summary; "
                "the results are kept."
            ) from None


@contextmanager
def open_state(folder: Path) -> Iterator[StateFolder]:
    """The system releases the lock when the process ends, however it ends."""
    private = folder / ".watch"
    with ExitStack() as stack:
        try:
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(private / "lock", blocking=False))
            state = StateFolder(folder)
            for place in (folder, private, state.results):
                for unfinished in place.glob(".*.????????.part"):
                    unfinished.unlink()
        except filelock.Timeout:
            raise InvalidInputError(f"another watcher is already using {folder}") from None
        except OSError as error:
            raise InvalidInputError(f"cannot keep state in {folder}: {error.strerror}") from None
        yield state
