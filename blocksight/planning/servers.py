"""Starts servers on loopback for the length of a measurement."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from typing import IO, NamedTuple

import psutil

from blocksight.core.errors import UnavailableError
from blocksight.core.ports import LOOPBACK, free_ports
from blocksight.planning.processes import ProcessTree

READY_PATH = "/v2/health/ready"
# -P: a module in the working folder must not stand in for a library.
_BLOCKSIGHT = (sys.executable, "-P", "-c", "from blocksight.cli.main import main; main()")


class Ports(NamedTuple):
    http: int
    grpc: int


@dataclass
class Server:
    name: str
    ports: Ports
    process: subprocess.Popen[bytes]
    log: IO[bytes]
    tree: ProcessTree = field(init=False)

    def __post_init__(self) -> None:
        self.tree = ProcessTree(self.process.pid)

    def wait_ready(self, path: str = READY_PATH, seconds: float = 120) -> None:
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            with (
                suppress(OSError, HTTPException),
                closing(HTTPConnection(LOOPBACK, self.ports.http, timeout=5)) as connection,
            ):
                connection.request("GET", path)
                if connection.getresponse().status == 200:
                    return
            time.sleep(0.1)
        self.log.seek(0)
        last_lines = self.log.read().decode(errors="replace").splitlines()[-8:]
        raise UnavailableError("\n".join([f"{self.name} did not become ready. Its log ends:", *last_lines]))

    def stop(self) -> None:
        processes = self.tree.processes()
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


@contextmanager
def launch(
    name: str, command: Sequence[object], ports: Ports, env: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """BLOCKSIGHT_* settings are left out: they may name a live history store or a public address."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("BLOCKSIGHT_")}
    inherited.pop("STORAGE_URI", None)
    with tempfile.TemporaryFile("a+b") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            env={**inherited, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        server = Server(name, ports, process, log)
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def service(name: str, *flags: object, env: Mapping[str, str] | None = None) -> Iterator[Server]:
    """Run `blocksight predictor`, `transformer` or `serve`, and yield it once it is ready."""
    ports = Ports(*free_ports(2))
    listen = ("--host", LOOPBACK, "--http_port", ports.http, "--grpc_port", ports.grpc)
    command = [*_BLOCKSIGHT, name, *listen, "--drain_delay_seconds", 0, *flags]
    with launch(f"The {name}", command, ports, env) as server:
        server.wait_ready()
        yield server


def predictor_flags(predictor: Server) -> list[str]:
    """What points a transformer at this predictor."""
    return ["--predictor_host", f"{LOOPBACK}:{predictor.ports.grpc}", "--predictor_protocol", "grpc-v2"]
