"""Downloads OONI's fingerprint files, and replaces the old ones only with a pair that loads."""

import io
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import httpx

from blocksight.core.atomic import atomic_path
from blocksight.core.errors import InvalidInputError, UnavailableError
from blocksight.core.tables.read import read_table, text_lines
from blocksight_transformer.fingerprints import FILE_NAMES, load_fingerprints

MAX_FILE_BYTES = 32 * 2**20
_TIMEOUT_SECONDS = 30


class Update(NamedTuple):
    version: str
    rows: dict[str, int]
    changed: bool


def update_fingerprints(folder: Path, source: str) -> Update:
    """`source` is the URL of the folder that holds both files."""
    base = _base_url(source)
    with httpx.Client(follow_redirects=True, timeout=_TIMEOUT_SECONDS) as client:
        contents = {name: _download(client, base, name) for name in FILE_NAMES}
    try:
        version = _validate(contents)
        rows = {name: _count_rows(name, content) for name, content in contents.items()}
    except InvalidInputError as error:
        raise InvalidInputError(f"Refused the download, and changed nothing: {error}") from None
    try:
        return Update(version, rows, _install(contents, folder))
    except OSError as error:
        raise InvalidInputError(f"Cannot write to {folder}: {error.strerror}.") from error


def _base_url(source: str) -> httpx.URL:
    # The text is never repeated: it may hold a password.
    problem = InvalidInputError("--url must be the http:// or https:// address of a folder.")
    try:
        url = httpx.URL(source)
    except httpx.InvalidURL:
        raise problem from None
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 2**16:
        raise problem
    return url


def _download(client: httpx.Client, base: httpx.URL, name: str) -> bytes:
    failed = f"Cannot download {name} from {base.host}, so nothing was changed"
    content = bytearray()
    try:
        with client.stream("GET", base.copy_with(path=f"{base.path.rstrip('/')}/{name}")) as response:
            if response.status_code != httpx.codes.OK:
                raise UnavailableError(f"{failed}: the server answered {response.status_code}.")
            # Users are often on censored networks, where anything in cleartext can be rewritten.
            if base.scheme == "https" and any(
                hop.url.scheme != "https" for hop in (*response.history, response)
            ):
                raise UnavailableError(f"{failed}: it redirects from https to http.")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_FILE_BYTES:
                    raise InvalidInputError(f"{failed}: it is larger than {MAX_FILE_BYTES // 2**20} MiB.")
    except httpx.HTTPError as error:
        raise UnavailableError(f"{failed}: {str(error) or type(error).__name__}") from None
    return bytes(content)


def _validate(contents: dict[str, bytes]) -> str:
    """Load the files as every other command will, and return their version."""
    with tempfile.TemporaryDirectory() as staging:
        for name, content in contents.items():
            Path(staging, name).write_bytes(content)
        try:
            fingerprints = load_fingerprints(Path(staging))
        except InvalidInputError as error:
            raise InvalidInputError(str(error).replace(staging, "").lstrip("/\\")) from None
    assert fingerprints is not None
    return fingerprints.version


def _count_rows(name: str, content: bytes) -> int:
    """A file that is empty or ends in mid-row would load, and silently find fewer blocks."""
    table = read_table(text_lines(io.BytesIO(content)), lambda names: "pattern" in names, ())
    if not table or not (rows := [cells for _, cells in table.rows]):
        raise InvalidInputError(f"{name} holds no fingerprints.")
    if table.names[-1] not in rows[-1] and not content.endswith(b"\n"):
        raise InvalidInputError(f"{name} is cut off in its last row.")
    return len(rows)


def _install(contents: dict[str, bytes], folder: Path) -> bool:
    """Write both files in full before either takes its place. Return whether anything differed."""
    stale = {
        folder / name: content
        for name, content in contents.items()
        if not (folder / name).is_file() or (folder / name).read_bytes() != content
    }
    with ExitStack() as replacements:
        for target, content in stale.items():
            replacements.enter_context(atomic_path(target)).write_bytes(content)
    return bool(stale)
