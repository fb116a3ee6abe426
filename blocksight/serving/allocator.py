"""Tunes glibc's malloc for a server with many threads and large requests."""

import ctypes
import platform

from blocksight.serving.settings import MIB

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None

LARGEST_REUSED_BUFFER = 32 * MIB


def reuse_large_buffers() -> None:
    """Call it before threads start.

    By default each thread keeps freed buffers of its own, which adds over 100 MB under load, and the
    rest go back to the kernel, to be faulted in again page by page for the next request.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, LARGEST_REUSED_BUFFER)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 128 * MIB)


def release_free_memory() -> None:
    """Give the kernel back the freed buffers that malloc keeps for reuse."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
