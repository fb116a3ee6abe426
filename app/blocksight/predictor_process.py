"""The predictor that `blocksight serve` runs beside the transformer."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from blocksight.ports import free_ports

logger = logging.getLogger(__name__)


_ENTRY_POINT = "from blocksight.cli.main import main; main()"
_RESTART_PAUSE_SECONDS = 1.0
_STOP_SECONDS = 10.0


def free_port_pair(taken: Sequence[int]) -> tuple[int, int]:
    first, second, *_ = (port for port in free_ports(2 + len(taken)) if port not in taken)
    return first, second


@contextmanager
def predictor_process(arguments: Sequence[str]) -> Iterator[None]:
    """Keep a predictor running for the length of the block."""
    command = [sys.executable, "-P", "-c", _ENTRY_POINT, "predictor", "--child_of_serve", *arguments]
    ending = threading.Event()

    def supervise() -> None:
        while not ending.is_set():
            # In a session of its own it misses Ctrl-C, and so outlasts the transformer's drain.
            with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
                while process.poll() is None and not ending.wait(0.2):
                    pass
                try:
                    process.communicate(timeout=_STOP_SECONDS)  # Closing its input tells it to stop.
                except subprocess.TimeoutExpired:
                    process.kill()
            if not ending.wait(_RESTART_PAUSE_SECONDS):
                logger.error("The predictor ended with status %d; starting it again", process.returncode)

    supervisor = threading.Thread(target=supervise, name="predictor")
    supervisor.start()
    try:
        yield
    finally:
        ending.set()
        supervisor.join()


def stop_with_parent() -> None:
    """Standard input is a pipe from the parent, which closes however the parent ends."""

    def wait() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=wait, name="parent", daemon=True).start()
