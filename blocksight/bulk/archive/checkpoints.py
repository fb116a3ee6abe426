"""Keeps what was read from each finished file, so that an interrupted run need not fetch it again."""

import hashlib
import logging
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

import msgspec
import platformdirs

from blocksight.bulk.archive.bucket import ArchiveFile
from blocksight.bulk.events import Event
from blocksight.core.atomic import atomic_path

logger = logging.getLogger(__name__)

_FORMAT_VERSION = 1
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in get_args(Event)}


class Checkpoints:
    """Rows are kept as they were before history and scoring, which a resumed run does again in order."""

    def __init__(self, run: str) -> None:
        # Another version's checkpoints lie in another folder, and are never read.
        name = f"v{_FORMAT_VERSION}-{_digest(version('blocksight'), run)}"
        self.folder = platformdirs.user_state_path("blocksight") / "resume" / name

    def has(self, file: ArchiveFile) -> bool:
        return self._path(file).is_file()

    def load(self, file: ArchiveFile) -> list[Event] | None:
        try:
            saved = msgspec.msgpack.decode(self._path(file).read_bytes(), type=list[tuple[str, msgspec.Raw]])
            return [msgspec.msgpack.decode(event, type=_KINDS[kind]) for kind, event in saved]
        except (OSError, ValueError, KeyError):
            return None

    def save(self, file: ArchiveFile, events: list[Event]) -> None:
        content = msgspec.msgpack.encode([(type(event).__name__, event) for event in events])
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic_path(self._path(file)) as scratch:
                scratch.write_bytes(content)
        except OSError as error:
            logger.warning("%s could not be kept for resuming: %s", file.url, error.strerror)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, file: ArchiveFile) -> Path:
        return self.folder / _digest(*file)


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()
