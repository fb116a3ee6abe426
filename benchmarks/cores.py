"""Keeps the measured servers and the load generator off each other's cores."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import psutil

from blocksight.planning.servers import Server

_CORES = sorted(os.sched_getaffinity(0))


@contextmanager
def measuring(servers: Sequence[Server], cores: int = 1) -> Iterator[None]:
    """The servers get the first cores, and this thread the rest; all of them if none is left.

    Afterwards the servers move to the last core, so that what they do when idle delays no other contender.
    """
    if cores > len(_CORES):
        raise RuntimeError(f"this needs {cores} cores, and {len(_CORES)} can be used")
    _move(servers, _CORES[:cores])
    try:
        with _running_on(_CORES[cores:] or _CORES):
            yield
    finally:
        park(servers)


def park(servers: Sequence[Server]) -> None:
    _move(servers, _CORES[-1:])


@contextmanager
def on_server_core(number: int = 0) -> Iterator[None]:
    """For a baseline that runs in this thread: cores can differ in speed."""
    with _running_on([_CORES[number]]):
        yield


@contextmanager
def _running_on(cores: Sequence[int]) -> Iterator[None]:
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, _CORES)


def _move(servers: Sequence[Server], cores: Sequence[int]) -> None:
    for process in (process for server in servers for process in server.tree.processes()):
        with suppress(psutil.NoSuchProcess):
            for thread in process.threads():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.id, cores)
