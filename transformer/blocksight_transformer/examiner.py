"""Runs the pipeline's costly stage for a request, in bounded memory."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from blocksight.core.batches import batched_by_size
from blocksight.core.errors import TooLargeError
from blocksight.core.json_text import shorten
from blocksight.core.result import Subject
from blocksight.serving.call import Call
from blocksight.serving.contract import MAX_ROW_BYTES
from blocksight.serving.inference import Instances
from blocksight.serving.json_strings import JsonStrings, unquote
from blocksight.serving.settings import MIB
from blocksight_transformer.evidence.content import BODY_BYTES_READ
from blocksight_transformer.observation import Row, Unreadable
from blocksight_transformer.pipeline import Pipeline

_PART_ROWS, _PART_BYTES = 50, 2 << 20
# Results repeat a row's URL and names, which as `str` can take four times their size.
_MOST_KEPT_BYTES = 24 * MIB
_TOO_LARGE = f"The row is larger than the service's limit of {MAX_ROW_BYTES // MIB} MiB."


def examine_request(instances: Instances, pipeline: Pipeline, call: Call) -> list[Row]:
    """It blocks, and stops early once the call has ended."""
    too_large: list[int] = []
    rows: list[Row] = []
    kept = 0
    for part in batched_by_size(_within_limit(instances, too_large), len, _PART_ROWS, _PART_BYTES):
        if call.ended:
            raise call.deadline_error()
        examined = pipeline.examine(part, call.explaining)
        if (kept := kept + len(msgspec.msgpack.encode(examined))) > _MOST_KEPT_BYTES:
            raise TooLargeError(f"the results are too large; the limit is {_MOST_KEPT_BYTES} bytes")
        rows += examined
    for position in too_large:
        rows[position] = Unreadable(Subject(), _TOO_LARGE)
    for position, line in enumerate(instances.lines):
        if isinstance(row := rows[position], Unreadable):
            rows[position] = replace(row, cause=f"Line {line}: {row.cause}")
    if instances.damage:
        rows.append(Unreadable(Subject(), f"The rest of the body was not read: {instances.damage}."))
    return rows


def _within_limit(instances: Instances, too_large: list[int]) -> Iterator[bytes | memoryview]:
    documents = instances.documents
    for position, document in enumerate(
        map(unquote, documents) if isinstance(documents, JsonStrings) else documents
    ):
        if len(document) > MAX_ROW_BYTES:  # Most of such a row is a page, of which only the start is read.
            document = shorten(document, 2 * BODY_BYTES_READ, MAX_ROW_BYTES)
            if not document:
                too_large.append(position)
        yield document
