"""Sends the documents to a running transformer, or to workers through the queue."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import cast

from msgspec.structs import asdict, replace

from blocksight.bulk.events import BadRow, Event, FileEnd
from blocksight.core.batches import batched_by_size
from blocksight.core.errors import OverloadedError, TooLargeError, TransientError
from blocksight.core.files.entry import Entry
from blocksight.core.files.reader import read_source
from blocksight.core.files.sources import Source
from blocksight.core.files.unpack import Item
from blocksight.core.result import Result
from blocksight_transformer.entries import examine_entry
from blocksight_transformer.examination import examine
from blocksight_transformer.observation import Row, Unreadable

_REQUEST_ROWS, _REQUEST_BYTES = 200, 8 * 1024 * 1024
_PAUSES_SECONDS = (0.5, 1, 2, 4, 8, 15, 30)


class _RemoteEngine:
    cores, is_cluster = 1, False

    def _classify(self, documents: Iterable[bytes]) -> Iterator[Result]:
        raise NotImplementedError

    def read(
        self, sources: Iterable[Source], count: int, on_bytes: Callable[[int], object]
    ) -> Iterator[Event]:
        sent: deque[Item | FileEnd] = deque()

        def documents() -> Iterator[bytes]:
            for source in sources:
                for item in read_source(source, on_bytes):
                    sent.append(item)
                    if isinstance(item, Entry):
                        yield item.document
                sent.append(FileEnd())

        for result in self._classify(documents()):
            while not isinstance(item := sent.popleft(), Entry):
                yield item
            yield from _with_origin(result, item)
        yield from cast("Iterable[Event]", sent)

    def finish(self, rows: Iterable[Row | Result]) -> Iterator[Result]:
        return iter(cast("Iterable[Result]", rows))

    def close(self) -> None:
        pass


def _with_origin(result: Result, entry: Entry) -> Iterator[Event]:
    """Add what only this side knows: where the row lay, and its envelope's uid."""
    if result.verdict == "error":
        result = replace(result, reason=entry.refusal or result.reason)
        row = examine_entry(entry, None)
        other_test = isinstance(row, Unreadable) and row.other_test
        yield BadRow.of(entry, Unreadable(row.subject, result.reason, other_test))
    yield replace(result, measurement_uid=result.measurement_uid or entry.measurement_uid)


class BrokerEngine(_RemoteEngine):
    def __init__(self, url: str) -> None:
        self._url = url
        self.stamp = f"broker {url.rpartition('@')[2]}"

    def _classify(self, documents: Iterable[bytes]) -> Iterator[Result]:
        from blocksight.worker.client import classify_via_broker

        return classify_via_broker(self._url, documents)


class ServerEngine(_RemoteEngine):
    def __init__(self, url: str, token: str | None) -> None:
        from blocksight.serving.clients.remote_classifier import RemoteClassifier

        self._client = RemoteClassifier(url, token=token)
        self._has_answered = False
        self.stamp = f"server {url}"

    def _classify(self, documents: Iterable[bytes]) -> Iterator[Result]:
        # One request at a time, so that the service's history sees the rows in order.
        for batch in batched_by_size(documents, len, _REQUEST_ROWS, _REQUEST_BYTES):
            yield from self._within_limits(batch)

    def close(self) -> None:
        self._client.close()

    def _within_limits(self, documents: Sequence[bytes]) -> list[Result]:
        try:
            return self._patiently(documents)
        except TooLargeError:
            if len(documents) == 1:
                return [_too_large(documents[0])]
        half = len(documents) // 2
        return self._within_limits(documents[:half]) + self._within_limits(documents[half:])

    def _patiently(self, documents: Sequence[bytes]) -> list[Result]:
        for pause in _PAUSES_SECONDS:
            try:
                results = self._client.classify(documents)
            except TransientError as error:
                # A service that has never answered is more likely mistyped than restarting.
                if not (self._has_answered or isinstance(error, OverloadedError)):
                    raise
                time.sleep(pause)
            else:
                self._has_answered = True
                return results
        return self._client.classify(documents)


def _too_large(document: bytes) -> Result:
    cause = f"The row's {len(document):,} bytes are more than the service accepts."
    row = Unreadable(examine(document).subject, cause)
    return Result(
        **asdict(row.subject),
        verdict="error",
        probability=0.0,
        mechanism="",
        reason=cause,
        http_status=0,
        model_version="",
        fingerprints_version=None,
        rule=row.rule,
        decided_by="rule",
    )
