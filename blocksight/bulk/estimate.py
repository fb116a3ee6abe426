"""What a run would read, and roughly how long it would take."""

from collections.abc import Iterable
from typing import NamedTuple

from blocksight.bulk.job import Input

# From benchmarks/bulk.py, on real rows of 100 KB, or 19 KB in gzip.
_PACKED_BYTES_A_SECOND, _PLAIN_BYTES_A_SECOND = 45e6, 400e6
_MOST_USEFUL_CORES = 8
"""Past this, the one process that keeps history and scores is the slowest part."""
LINK_BITS_A_SECOND = 100e6


class Estimate(NamedTuple):
    files: int
    bytes: int
    pipes: int
    """Inputs of no known size, which are left out of the times."""
    work_seconds: float
    download_seconds: float


def estimate(inputs: Iterable[Input], cores: int, downloads: bool) -> Estimate:
    files = size = pipes = 0
    seconds = 0.0
    for each in inputs:
        files, size, pipes = files + 1, size + (each.size or 0), pipes + (each.size is None)
        packed = downloads or each.file.name.endswith((".gz", ".tgz", ".lz4"))
        seconds += (each.size or 0) / (_PACKED_BYTES_A_SECOND if packed else _PLAIN_BYTES_A_SECOND)
    work = seconds / max(min(cores, files, _MOST_USEFUL_CORES), 1)
    return Estimate(files, size, pipes, work, size * 8 / LINK_BITS_A_SECOND if downloads else 0)
