"""Examines whole files on a Dask cluster's workers. History and scoring stay here, in the files' order."""

import logging
import os
import pickle
import platform
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import distributed
from msgspec.structs import replace

from blocksight.bulk.checkpoints import build_name
from blocksight.bulk.events import Event, FileEnd
from blocksight.bulk.local import LocalEngine, in_order
from blocksight.core.errors import InvalidInputError, UnavailableError
from blocksight.core.files.entry import Damage
from blocksight.core.files.sources import Source

logger = logging.getLogger(__name__)

_FILES_PER_THREAD = 8
_RECOUNT_SECONDS = 5


class ClusterEngine(LocalEngine):
    is_cluster = True

    def __init__(
        self,
        cluster: Any,
        model: Path | None,
        fingerprints: Path | None,
        history: str,
        page_model: Path | None,
    ) -> None:
        """`cluster` is a scheduler's address, or one of Dask's clusters or clients."""
        super().__init__(model, fingerprints, history, 1, page_model)
        self._borrowed = isinstance(cluster, distributed.Client)
        self._client: Any = cluster if self._borrowed else _connect(cluster)
        self._task, self._counted_at = _portable_task(build_name()), -float("inf")
        try:
            with _reporting_loss():
                self._check_workers()
                self._files_in_flight()
                # A task's result, unlike scattered data, is made again if the workers that hold it die.
                judges = pickle.dumps((self.pipeline.fingerprints, self.pipeline.page_model))
                self._judges = self._client.submit(bytes, judges, key=f"blocksight-judges-{uuid4().hex}")
        except BaseException:
            self.close()
            raise
        if not self.cores:
            logger.warning("The cluster has no worker yet. The run starts when one joins.")

    def read(self, sources: Iterable[Any], count: int, on_bytes: Callable[[int], object]) -> Iterator[Event]:
        started = ((self._submit(source, position), source) for position, source in enumerate(sources))
        with _reporting_loss():
            for future, source in in_order(started, self._files_in_flight):
                events = self._events(future, source)
                on_bytes(source.size() or 0)
                yield from events

    def close(self) -> None:
        self._judges = None
        if not self._borrowed:
            self._client.close()
        super().close()

    def _check_workers(self) -> None:
        """Python comes first, since another one would crash on our code. A dying worker is passed over."""
        for worker, python in self._client.run(platform.python_version_tuple, on_error="ignore").items():
            if python[:2] != platform.python_version_tuple()[:2]:
                versions = f"Python {'.'.join(python)}, and this machine has {platform.python_version()}"
                raise _refusal(f"the worker {worker} has {versions}")
        for worker, fault in self._client.run(self._task, on_error="ignore").items():
            if fault:
                raise _refusal(f"the worker {worker} {fault}")

    def _files_in_flight(self) -> int:
        """A cluster grows and shrinks during a run."""
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            self.cores, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
        return _FILES_PER_THREAD * max(self.cores, 1)

    def _submit(self, source: Any, position: int) -> Any:
        file = pickle.dumps(_absolute(source) if isinstance(source, Source) else source)
        key = f"blocksight-{uuid4().hex}"
        return self._client.submit(self._task, file, self._judges, key=key, priority=-position)

    def _events(self, future: Any, source: Any) -> list[Event]:
        if isinstance(future.exception(), distributed.KilledWorker):
            future = self._submit(source, 0)  # Dask also blames the files that ran beside the guilty one.
        try:
            output = future.result()
        except distributed.KilledWorker:
            return [Damage(source.name, "", "its workers died, perhaps out of memory"), FileEnd()]
        if isinstance(output, str):
            raise _refusal(f"a worker that joined {output}")
        events: list[Event] | Exception = pickle.loads(output)
        if isinstance(events, Exception):
            raise events
        return events


def _connect(cluster: Any) -> Any:
    if not isinstance(cluster, str) or cluster.strip():  # With no address, Dask would start a cluster.
        try:
            return distributed.Client(cluster, name="blocksight", set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = f"{error} ({error.__cause__})" if error.__cause__ else error
            raise UnavailableError(f"cannot reach the Dask scheduler at {cluster}: {cause}") from None
    raise InvalidInputError("the cluster must be a scheduler's address, such as tcp://127.0.0.1:8786")


def _portable_task(build: str) -> Callable[..., Any]:
    """A nested function travels as code, so it reaches a scheduler or a worker that lacks blocksight."""

    def task(*work: bytes) -> bytes | str | None:
        try:
            from blocksight.bulk import cluster_task
        except ImportError as error:
            found = "no blocksight" if error.name == "blocksight" else f"another blocksight ({error})"
        else:
            if build == cluster_task.BUILD:
                return cluster_task.run(*work) if work else None
            found = f"blocksight {cluster_task.BUILD}"
        return f"has {found}, and this machine has {build}"

    return task


def _refusal(fault: str) -> InvalidInputError:
    return InvalidInputError(f"{fault}: give every worker this machine's Python and blocksight[cluster]")


@contextmanager
def _reporting_loss() -> Iterator[None]:
    try:
        yield
    except (CancelledError, OSError, distributed.client.ClosedClientError):
        raise UnavailableError(
            "the Dask scheduler is gone. The same command will resume from here."
        ) from None


def _absolute(source: Source) -> Source:
    if source.size() is None and (source.path == "-" or os.path.exists(source.path)):
        raise InvalidInputError(f"a cluster's workers cannot read {source.name}: they need files")
    return replace(source, path=os.path.realpath(source.path), twin=source.twin and _absolute(source.twin))
