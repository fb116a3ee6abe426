"""A light process that examines measurements: it imports neither kserve nor gRPC.

Documents reach it through shared memory, at one copy where a pipe takes two. It ends when its
socket closes, so it never outlives the server.
"""

import gc
import logging
import mmap
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import accumulate, pairwise
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import TYPE_CHECKING

from blocksight_core.errors import InvalidInputError
from blocksight_core.logs import configure_logging
from blocksight_core.protocol.json_strings import unquote
from blocksight_transformer.evidence import examine
from blocksight_transformer.fingerprints import load_fingerprints
from blocksight_transformer.observation import Row

if TYPE_CHECKING:
    from blocksight_core.protocol.inference import Elements

logger = logging.getLogger(__name__)

_SHARED_BYTES = 4 << 20


class WorkerDiedError(Exception):
    pass


class ExamineProcess:
    """For one thread at a time."""

    def __init__(self, fingerprints_folder: Path | None, fingerprints_version: str | None) -> None:
        self._fingerprints = (fingerprints_folder, fingerprints_version)
        self._file = _anonymous_file()
        os.ftruncate(self._file, _SHARED_BYTES)
        self._shared = mmap.mmap(self._file, _SHARED_BYTES)
        self._start()

    def examine(self, documents: "Elements", quoted: bool) -> list[Row] | None:
        """Return None if the process cannot load the fingerprints that the server started with."""
        offsets = [0, *accumulate(map(len, documents))]
        try:
            if offsets[-1] <= _SHARED_BYTES:
                self._shared.seek(0)
                for document in documents:
                    self._shared.write(document)
                self._connection.send((offsets, quoted))
            else:
                self._connection.send((offsets, quoted))
                for document in documents:
                    self._connection.send_bytes(document)
            rows: list[Row] | None = self._connection.recv()
        except (EOFError, OSError):
            raise WorkerDiedError from None
        return rows

    def restart(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            descriptors = (theirs.fileno(), self._file)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C is for the server, which still needs us to drain.
            )
        self._connection.send(self._fingerprints)


def _anonymous_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("measurements")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _serve(connection: Connection, shared: memoryview) -> None:
    folder, version = connection.recv()
    fingerprints = None
    with suppress(InvalidInputError):
        fingerprints = load_fingerprints(folder)
    usable = version == (fingerprints.version if fingerprints else None)
    if not usable:
        logger.warning("The fingerprints changed since the start; restart the server to use every worker")
    gc.freeze()
    while True:
        offsets, quoted = connection.recv()
        documents = [
            shared[start:end] if offsets[-1] <= _SHARED_BYTES else connection.recv_bytes()
            for start, end in pairwise(offsets)
        ]
        rows = (examine(unquote(document) if quoted else document, fingerprints) for document in documents)
        connection.send(list(rows) if usable else None)
        del documents


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd signals every process of a service at once.
    configure_logging()
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])), memoryview(mmap.mmap(int(sys.argv[2]), _SHARED_BYTES)))
