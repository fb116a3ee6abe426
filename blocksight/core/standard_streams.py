"""Lets a command start with standard input, output or error closed, as after `<&-` or `>&-`."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from blocksight.core.errors import InvalidInputError


class _ClosedStreamError(OSError):
    pass


class _ClosedStream(io.FileIO):
    def readinto(self, _: object = None) -> NoReturn:
        raise _ClosedStreamError(errno.EBADF, "it is closed", self.name)

    write = readall = readinto


@contextmanager
def closed_streams_explained() -> Iterator[None]:
    """A command that uses a closed input or output gets an error in words, and one that does not runs.

    Python makes such a stream None, and lets the next file or socket take its descriptor.
    """
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_closed("standard input", "r")))
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(_closed("standard output", "w"), write_through=True)
    if sys.stderr is None:
        sys.stderr = os.fdopen(_null_descriptor(), "w")
    try:
        yield
    except _ClosedStreamError as error:
        raise InvalidInputError(f"cannot use {error.filename}: {error.strerror}") from None


def _closed(name: str, mode: str) -> _ClosedStream:
    stream = _ClosedStream(_null_descriptor(), mode)
    stream.name = name
    return stream


def _null_descriptor() -> int:
    """The lowest that is free, which is the closed stream's."""
    descriptor = os.open(os.devnull, os.O_RDWR)
    os.set_inheritable(descriptor, True)
    return descriptor
