"""Packs documents into messages that the broker takes, and puts their results back in line."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from blocksight.core.result import Result, Subject
from blocksight.core.schema import Document
from blocksight.worker.queues import MAX_MESSAGE_BYTES

_ROWS = 200
_BYTES = 4 << 20
_MAX_ELEMENT_BYTES = MAX_MESSAGE_BYTES - 1024


@dataclass
class MessageBatch:
    elements: list[msgspec.Raw] = field(default_factory=list)
    too_large: set[int] = field(default_factory=set)
    """Positions where a `null` was sent in place of the document."""

    def merge(self, results: list[Result]) -> list[Result]:
        cause = f"The measurement does not fit a queue message of {MAX_MESSAGE_BYTES >> 20} MiB."
        for position in self.too_large:
            results[position] = msgspec.structs.replace(results[position], reason=cause)
        return results

    def failed(self, cause: str) -> list[Result]:
        return [
            Result(
                **msgspec.structs.asdict(_subject(element)),
                verdict="error",
                probability=0,
                mechanism="",
                reason=cause,
                http_status=0,
                model_version="",
                fingerprints_version=None,
            )
            for element in self.elements
        ]


def pack(documents: Iterable[Document]) -> Iterator[MessageBatch]:
    batch, size = MessageBatch(), 0
    for document in documents:
        element = _element(document)
        if batch.elements and size + len(element) > _BYTES:
            yield batch
            batch, size = MessageBatch(), 0
        if len(element) > _MAX_ELEMENT_BYTES:
            batch.too_large.add(len(batch.elements))
            element = msgspec.Raw(b"null")
        batch.elements.append(element)
        size += len(element)
        if len(batch.elements) == _ROWS:
            yield batch
            batch, size = MessageBatch(), 0
    if batch.elements:
        yield batch


def _element(document: Document) -> msgspec.Raw:
    """A JSON object travels as it is. Anything else goes in a string, for the worker to say what is wrong."""
    data = document.encode(errors="replace") if isinstance(document, str) else bytes(document)
    with suppress(ValueError, RecursionError):
        raw = msgspec.json.decode(data, type=msgspec.Raw)
        if memoryview(raw)[0] == ord("{"):
            return raw
    return msgspec.Raw(msgspec.json.encode(data.decode(errors="replace")))


def _subject(element: msgspec.Raw) -> Subject:
    try:
        return msgspec.json.decode(element, type=Subject)
    except (ValueError, RecursionError):
        return Subject()
