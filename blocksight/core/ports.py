"""Ports for the servers that a command starts for itself."""

import random
import socket
import threading
from collections.abc import Iterator
from itertools import islice

LOOPBACK = "127.0.0.1"

# The system may give a port of its own range (from 32768 on Linux) to anyone while our server starts or
# restarts. It never hands out these, and Kubernetes' node ports begin above them.
_FIRST, _LAST = 16_000, 30_000
_BLOCK = 100


def free_ports(count: int) -> list[int]:
    """Loopback ports that no other caller, in this process or another, gets while this process lives."""
    with _lock:
        ports = list(islice(filter(_is_free, _unused), count))
    if len(ports) < count:
        raise OSError(f"no free loopback port is left between {_FIRST} and {_LAST}")
    return ports


def _claimed_ports() -> Iterator[int]:
    """A block belongs to the process that holds the UDP port at its start, which ends with that process."""
    blocks = list(range(_FIRST, _LAST, _BLOCK))
    random.SystemRandom().shuffle(blocks)
    for start in blocks:
        claim = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            claim.bind((LOOPBACK, start))
        except OSError:
            claim.close()
            continue
        claim.detach()
        yield from range(start, start + _BLOCK)


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


_lock = threading.Lock()
_unused = _claimed_ports()
