"""The state folder: its layout, its lock and its format."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock
import msgspec

from blocksight.analysis.watch.migration import migrate
from blocksight.analysis.watch.record import PRIVATE_FOLDER, Record, new_record, open_record, record_path
from blocksight.core.errors import InvalidInputError
from blocksight.core.results.write import replacing

STATE_FORMAT_VERSION = 2


class _Stamp(msgspec.Struct):
    format_version: int


class StateFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.results = folder / "results"
        self.report = folder / "report.html"
        self.private = folder / PRIVATE_FOLDER
        self.history = self.private / "history.sqlite3"
        self.checkpoints = self.private / "detector"
        self.scratch = self.private / "scratch"
        # Format 1 kept everything in this file. It now holds the version alone, which stops older releases.
        self.ledger = self.private / "ledger.json"

    def exists(self) -> bool:
        return os.path.exists(self.ledger)

    def format_version(self) -> int | None:
        if not self.exists():
            return None
        with self._ledger_explained():
            version = msgspec.json.decode(self.ledger.read_bytes(), type=_Stamp).format_version
        if version > STATE_FORMAT_VERSION:
            raise InvalidInputError(
                f"{self.folder} has state format {version}, and this release reads up to "
                f"{STATE_FORMAT_VERSION}; upgrade blocksight"
            )
        return version

    @contextmanager
    def read_record(self) -> Iterator[Record]:
        """Needs no lock and changes nothing, so an older release's watcher can go on running."""
        if self.format_version() == 1:
            with new_record(self.folder, None) as record:
                self._migrate(record)
                yield record
        else:
            with open_record(self.folder) as record:
                yield record

    @contextmanager
    def edit_record(self) -> Iterator[Record]:
        if (version := self.format_version()) is None:
            raise InvalidInputError(f"{self.folder} is not the --state folder of a watcher")
        with self.own() if version == 1 else open_record(self.folder) as record:
            yield record

    @contextmanager
    def own(self) -> Iterator[Record]:
        """For the one watcher. The system releases the lock when the process ends, however it ends."""
        with ExitStack() as stack:
            try:
                self.private.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(self.private / "lock", blocking=False))
                version = self.format_version()
                stack.enter_context(self._own_temporary_files())
                self._upgrade(version)
            except filelock.Timeout:
                raise InvalidInputError(f"another watcher is already using {self.folder}") from None
            except OSError as error:
                raise InvalidInputError(f"cannot keep state in {self.folder}: {error.strerror}") from None
            yield stack.enter_context(open_record(self.folder))

    @contextmanager
    def _own_temporary_files(self) -> Iterator[None]:
        """They all go into the state, where the next start finds what `kill -9` has left."""
        for pattern in (f".{self.report.name}.*.part", "*/**/.*.????????.part"):
            for unfinished in self.folder.glob(pattern):
                unfinished.unlink(missing_ok=True)
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)
        usual, tempfile.tempdir = tempfile.tempdir, str(self.scratch.absolute())
        try:
            yield
        finally:
            tempfile.tempdir = usual
            shutil.rmtree(self.scratch, ignore_errors=True)

    def _upgrade(self, version: int | None) -> None:
        """An old ledger stays the truth until it is replaced, so after a crash this simply starts again."""
        path = record_path(self.folder)
        if version == 1 or not path.exists():
            shutil.rmtree(self.checkpoints, ignore_errors=True)  # Or the new record would miss the past.
            draft = self.scratch / path.name
            with new_record(self.folder, draft) as record:
                if version == 1:
                    self._migrate(record)
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
            draft.replace(path)
        if version != STATE_FORMAT_VERSION:
            with replacing(self.ledger) as scratch:
                scratch.write_bytes(msgspec.json.encode(_Stamp(STATE_FORMAT_VERSION)))

    def _migrate(self, record: Record) -> None:
        with self._ledger_explained():
            migrate(self.ledger.read_bytes(), record)

    @contextmanager
    def _ledger_explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InvalidInputError(f"cannot read {self.ledger}: {error.strerror}") from None
        except ValueError as error:
            raise InvalidInputError(
                f"{self.ledger} is damaged ({error}). Restore or delete it; the results are kept."
            ) from None
