"""A folder of the user's that keeps the bucket's files, under the paths that they have there."""

import hashlib
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from glob import escape
from pathlib import Path
from urllib.parse import quote

import msgspec

from blocksight.bulk.archive.bucket import ArchiveFile, Bucket, Listing, one_of_each_twin
from blocksight.core.atomic import atomic_path
from blocksight.core.errors import InvalidInputError, UnavailableError

logger = logging.getLogger(__name__)

# No download is silent for this long, so an older scratch file is a killed run's.
_ABANDONED_SECONDS = 600


class KeptFiles:
    """Its own records are hidden files, so that `classify FOLDER` reads the measurements alone."""

    def __init__(self, folder: Path, bucket: Bucket) -> None:
        self.folder, self._bucket = folder, bucket
        self._listing_path = folder / ".listing-v1.json"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise InvalidInputError(f"cannot keep files in {folder}: {cause}") from None

    def list_files(self, prefixes: Sequence[str]) -> list[ArchiveFile]:
        """Asks the bucket, which may have gained files. If it is out of reach, gives last time's list."""
        saved = self._saved_listing()
        try:
            saved |= self._bucket.list_with_twins(prefixes)
            with atomic_path(self._listing_path) as scratch:
                scratch.write_bytes(msgspec.json.encode(saved))
        except UnavailableError as error:
            if not saved.keys() >= set(prefixes):
                raise
            logger.warning("Reading only the files that %s knew of last time: %s", self.folder, error)
        except OSError as error:
            logger.warning("The list of files could not be saved in %s: %s", self.folder, error.strerror)
        return one_of_each_twin((saved[prefix] for prefix in prefixes), lambda file: self.path(file).exists())

    def path(self, file: ArchiveFile) -> Path:
        """Escaped, so that no key of a mirror's can lead out of the folder."""
        parts = (quote(part) or "%" for part in file.key.split("/"))
        return self.folder.joinpath(*(f"%2E{part[1:]}" if part[0] == "." else part for part in parts))

    def fetch(self, file: ArchiveFile) -> bool:
        """Download the file unless a true copy is there, and return whether one was."""
        path = self.path(file)
        # An ETag is the file's MD5, unless the file was uploaded in parts. Then the MD5 is noted beside it.
        note = path.with_name(f".{path.name}.md5")
        _remove_abandoned(path)
        with suppress(OSError):
            if (md5 := _md5(path)) == file.etag.strip('"') or note.read_bytes() == _note(file, md5):
                return True
        try:
            with atomic_path(path) as scratch:
                self._bucket.download(file, scratch)
                if (md5 := _md5(scratch)) != file.etag.strip('"'):
                    note.write_bytes(_note(file, md5))
        except OSError as error:
            raise InvalidInputError(f"cannot write {path}: {error.strerror}") from None
        return False

    def _saved_listing(self) -> Listing:
        try:
            return msgspec.json.decode(self._listing_path.read_bytes(), type=Listing)
        except (OSError, ValueError):
            return {}


def _note(file: ArchiveFile, md5: str) -> bytes:
    return f"{md5} {file.size} {file.etag}\n".encode()


def _md5(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _remove_abandoned(path: Path) -> None:
    with suppress(OSError):
        for scratch in path.parent.glob(f".{escape(path.name)}.*.part*"):
            if time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS:
                scratch.unlink()
