"""What is sent, and where to."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmarks.load.connection import FileBody, Reply
from benchmarks.load.grpc import GrpcConnection
from benchmarks.load.rest import RestConnection
from benchmarks.load.v2 import Encoding, Request, encode
from blocksight.core.schema import MODEL_NAME, FeatureMatrix, to_tensors
from blocksight.planning.fresh import SERIAL_DIGITS, restamp, stamps
from blocksight.planning.servers import Ports

_SERIAL_MARK = b"#serial".ljust(SERIAL_DIGITS, b"#")
_DAY_MARK = b"#the-day##"
_request_numbers = itertools.count()


@dataclass(frozen=True)
class Workload:
    ports: Ports
    encoding: Encoding
    rows: int
    next_request: Callable[[], Request]

    def connect(self) -> GrpcConnection | RestConnection:
        return GrpcConnection(self.ports.grpc) if self.encoding == "gRPC" else RestConnection(self.ports.http)

    def ask(self, request: Request) -> Reply:
        """One request on a connection of its own, which has to be answered."""
        connection = self.connect()
        try:
            reply = connection.call(*request)
        finally:
            connection.close()
        if reply.outcome != "answered":
            raise RuntimeError(f"{reply.outcome}: {reply.body[:200]!r}")
        return reply


def tensor_workload(
    ports: Ports, encoding: Encoding, batches: Sequence[FeatureMatrix], model: str = MODEL_NAME
) -> Workload:
    requests = [encode(encoding, to_tensors(batch), model) for batch in batches]
    return Workload(ports, encoding, len(batches[0]), itertools.cycle(requests).__next__)


def measurement_request(encoding: Encoding, batch: Sequence[bytes], outputs: Sequence[str] = ()) -> Request:
    return encode(encoding, {"measurement": np.array(batch, object)}, outputs=outputs)


class FreshRequests:
    """Gives the batches in turn, each time as rows that history has not seen, by overwriting their stamps."""

    def __init__(self, encoding: Encoding, batches: Sequence[Sequence[bytes]]) -> None:
        self.encoding, self.rows = encoding, len(batches[0])
        self._templates = itertools.cycle([_template(encoding, batch) for batch in batches])

    def __call__(self) -> Request:
        request, places = next(self._templates)
        octets = np.frombuffer(request.body, np.uint8)
        for place, stamp in zip(places, stamps(next(_request_numbers)), strict=True):
            octets[place] = np.frombuffer(stamp, np.uint8)
        return request

    def to(self, ports: Ports) -> Workload:
        return Workload(ports, self.encoding, self.rows, self)


def _template(encoding: Encoding, batch: Sequence[bytes]) -> tuple[Request, list[NDArray[np.intp]]]:
    head, body = measurement_request(encoding, [restamp(row, _SERIAL_MARK, _DAY_MARK) for row in batch])
    places = [
        np.add.outer(
            np.array([found.start() for found in re.finditer(mark, body)], np.intp), range(len(mark))
        )
        for mark in (_SERIAL_MARK, _DAY_MARK)
    ]
    return Request(head, FileBody.holding(bytes(body))), places


def deal(rows: Sequence[bytes], size: int) -> list[list[bytes]]:
    """Batches of nearly equal bytes, so that a figure does not depend on which of them a short run sent."""
    count = len(rows) // size
    chosen = np.random.default_rng(0).permutation(len(rows))[: count * size]
    batches: list[list[bytes]] = [[] for _ in range(count)]
    totals = [0] * count
    for row in sorted((rows[index] for index in chosen), key=len, reverse=True):
        lightest = min((n for n in range(count) if len(batches[n]) < size), key=totals.__getitem__)
        batches[lightest].append(row)
        totals[lightest] += len(row)
    return batches
