"""From one document to its nine evidence features and its finding."""

import logging
from collections.abc import Iterable

from msgspec.structs import replace

from blocksight.core.batches import batched_by_size
from blocksight.core.result import Subject
from blocksight.core.schema import Document
from blocksight_transformer.evidence.privacy import without_own_address
from blocksight_transformer.fingerprints import Fingerprints
from blocksight_transformer.measurement import Measurement, UnreadableError
from blocksight_transformer.nettests import Nettest
from blocksight_transformer.observation import Row, Unreadable
from blocksight_transformer.pages.model import PageModel
from blocksight_transformer.reading import read_measurement

logger = logging.getLogger(__name__)

_RUN_ROWS, _RUN_BYTES = 50, 2 << 20


def examine(
    document: Document,
    fingerprints: Fingerprints | None = None,
    describe: bool = False,
    page_model: PageModel | None = None,
) -> Row:
    """Never raises: one bad row must not fail its batch. `describe` adds the hops for an explanation."""
    return _observe(_read(document), fingerprints, describe, page_model)


def examine_all(
    documents: Iterable[Document],
    fingerprints: Fingerprints | None = None,
    describe: bool = False,
    page_model: PageModel | None = None,
) -> list[Row]:
    """`examine` for many. Decoding a run of rows before judging them keeps the processor's caches warm."""
    return [
        _observe(measurement, fingerprints, describe, page_model)
        for run in batched_by_size(documents, len, _RUN_ROWS, _RUN_BYTES)
        for measurement in list(map(_read, run))
    ]


def _read(document: Document) -> Nettest | Unreadable:
    try:
        return read_measurement(document)
    except Exception as error:
        return _unreadable(error, None)


def _observe(
    measurement: Nettest | Unreadable,
    fingerprints: Fingerprints | None,
    describe: bool,
    page_model: PageModel | None,
) -> Row:
    if isinstance(measurement, Unreadable):
        return measurement
    try:
        if measurement.model_version is not None:
            raise UnreadableError("The document is a result with no test_keys, so it is not a measurement.")
        observation = measurement.observe(fingerprints, page_model)
        if (finding := observation.finding).address or finding.redirect_host:
            observation = replace(observation, finding=without_own_address(finding, measurement.probe_ip))
        return replace(observation, hops=tuple(measurement.describe())) if describe else observation
    except Exception as error:
        return _unreadable(error, measurement)


def _unreadable(error: Exception, measurement: Measurement | None) -> Unreadable:
    if isinstance(error, UnreadableError):
        known = measurement or error.measurement
        return Unreadable(known.subject(None) if known else Subject(), str(error), error.other_test)
    # The exception's text could quote the measurement, so only its type is kept.
    name = type(error).__name__
    logger.error("A measurement raised %s while it was examined", name)
    return Unreadable(Subject(), f"A fault in blocksight ({name}) kept this row from being read.")
