"""The predictor that `blocksight serve` runs beside the transformer."""

import http.client
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count

from blocksight.core.ports import LOOPBACK, free_ports

logger = logging.getLogger(__name__)


_ENTRY_POINT = "from blocksight.cli.main import main; main()"
_RESTART_PAUSE_SECONDS = 1.0
_STOP_SECONDS = 10.0
_POLL_SECONDS = 0.2
_MAX_FAILED_STARTS = 3
_SCRAPE_SECONDS = 5
_SHADOW_LINE = re.compile(rb"(# \w+ )?blocksight_shadow_")


def free_port_pair(taken: Sequence[int]) -> tuple[int, int]:
    first, second, *_ = (port for port in free_ports(2 + len(taken)) if port not in taken)
    return first, second


@contextmanager
def predictor_process(arguments: Sequence[str], port: int) -> Iterator[None]:
    """Keep a predictor running for the length of the block, or end this process if none can start."""
    command = [sys.executable, "-P", "-c", _ENTRY_POINT, "predictor", "--child_of_serve", *arguments]
    ending = threading.Event()

    def run_once() -> tuple[int, bool]:
        """Return the exit status, and whether the predictor got as far as listening."""
        listened = False
        # In a session of its own it misses Ctrl-C, and so outlasts the transformer's drain.
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
            while process.poll() is None and not ending.wait(_POLL_SECONDS):
                listened = listened or _is_listening(port)
            try:
                process.communicate(timeout=_STOP_SECONDS)  # Closing its input tells it to stop.
            except subprocess.TimeoutExpired:
                process.kill()
        return process.returncode, listened

    def supervise() -> None:
        failed_starts = 0
        for attempt in count():
            status, listened = run_once()
            if ending.wait(_RESTART_PAUSE_SECONDS):
                return
            failed_starts = 0 if listened else failed_starts + 1
            # An error at the very first start, such as a missing library, would only come again.
            if failed_starts == _MAX_FAILED_STARTS or (failed_starts and not attempt and status > 0):
                logger.error("The predictor cannot start (status %d), so serve ends too", status)
                os._exit(1)  # With no predictor, no request is waiting for an answer.
            logger.error("The predictor ended with status %d; starting it again", status)

    supervisor = threading.Thread(target=supervise, name="predictor")
    supervisor.start()
    try:
        yield
    finally:
        ending.set()
        supervisor.join()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def shadow_metrics(port: int) -> bytes:
    """The predictor's port is not one that Prometheus knows, so `serve` shows these on its own."""
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=_SCRAPE_SECONDS)) as connection:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().splitlines(keepends=True)
    except (OSError, http.client.HTTPException):
        return b""
    return b"".join(filter(_SHADOW_LINE.match, lines))


def stop_with_parent() -> None:
    """Standard input is a pipe from the parent, which closes however the parent ends."""

    def wait() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=wait, name="parent", daemon=True).start()
