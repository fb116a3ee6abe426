"""Keeps what was read from each finished file, so that an interrupted run need not read it again."""

import hashlib
import logging
import pickle
import shutil
from functools import cache
from importlib.metadata import version
from pathlib import Path

import platformdirs

import blocksight_transformer
from blocksight.bulk.events import Event

logger = logging.getLogger(__name__)


def digest(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).hexdigest()


@cache
def build_name() -> str:
    """The version, and a hash of what examines rows: two commits can share a version."""
    hashed = hashlib.sha256()
    ours = Path(__file__).parent
    for folder in (ours, ours.with_name("core"), Path(blocksight_transformer.__file__).parent):
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.onnx")]):
            hashed.update(path.read_bytes())
    return f"{version('blocksight')}+{hashed.hexdigest()[:8]}"


class Checkpoints:
    """Rows are kept as they were before history and scoring, which a resumed run does again in order."""

    def __init__(self, *run: object) -> None:
        # Another build's checkpoints lie in another folder, and are never read.
        self._folder = platformdirs.user_state_path("blocksight") / "resume" / digest(build_name(), *run)

    def has(self, key: str | None) -> bool:
        return key is not None and (self._folder / key).is_file()

    def load(self, key: str) -> list[Event] | None:
        try:
            events: list[Event] = pickle.loads((self._folder / key).read_bytes())
        except Exception:  # A torn pickle can raise anything.
            return None
        return events

    def save(self, key: str, events: list[Event]) -> None:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # No fsync, which would cost more than scoring the file: `load` refuses what a power cut tore.
            (scratch := self._folder / f".{key}").write_bytes(pickle.dumps(events))
            scratch.replace(self._folder / key)
        except OSError as error:
            logger.warning("Progress could not be saved in %s: %s", self._folder, error.strerror)

    def drop(self, keys: list[str]) -> None:
        for key in keys:
            (self._folder / key).unlink(missing_ok=True)

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
