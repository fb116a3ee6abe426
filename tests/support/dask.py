"""A real Dask scheduler and its workers, as processes on loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from blocksight.core.ports import free_ports
from support.polling import listens, wait_until

DASK = str(Path(sys.executable).with_name("dask"))
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def without_blocksight(folder):
    """The environment of a Python that cannot import it."""
    (folder / "bare").mkdir(exist_ok=True)
    (folder / "bare" / "blocksight.py").write_text("raise ModuleNotFoundError('none', name='blocksight')")
    return {"PYTHONPATH": str(folder / "bare")}


class Cluster:
    """The scheduler has no blocksight, and each process has its own working folder."""

    def __init__(self, folder, stack, protocol, env):
        self._folder, self._stack, self._env = folder, stack, env
        [port] = free_ports(1)
        self.address = f"{protocol}://127.0.0.1:{port}"
        flags = ["--port", str(port), "--protocol", protocol]
        self.scheduler, _ = self._start(["scheduler", *flags], without_blocksight(folder))
        wait_until(lambda: listens(port), "the scheduler")

    def add_worker(self, env=None):
        worker, log = self._start(["worker", self.address, "--no-nanny", "--nthreads", "1"], env or {})
        wait_until(lambda: "Registered to" in log.read_text(), "a worker to join")
        return worker

    def _start(self, arguments, env):
        home = self._folder / f"dask-{len(list(self._folder.glob('dask-*')))}"
        home.mkdir()
        env = os.environ | self._env | env | {"TMPDIR": str(home)}
        with (home / "log").open("wb") as log:
            process = subprocess.Popen([DASK, *arguments, *_LOOPBACK], cwd=home, env=env, stderr=log)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process, home / "log"


@contextmanager
def dask_cluster(folder, protocol="tcp", env=None):
    with ExitStack() as stack:
        yield Cluster(folder, stack, protocol, env or {})
