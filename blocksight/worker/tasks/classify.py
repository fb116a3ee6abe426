"""Classifies the measurements of many messages together, on the transformer's pipeline."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice

import msgspec
import numpy as np

from blocksight.core.errors import BlocksightError, InvalidInputError, UnavailableError
from blocksight.core.result import Result
from blocksight.core.runner import Runner, Scores
from blocksight.core.schema import FEATURE_NAMES, Document, to_tensors
from blocksight.serving.metrics import VerdictMetrics
from blocksight.worker import metrics
from blocksight.worker.queues import CLASSIFY_QUEUE
from blocksight.worker.task import Answer, Payload
from blocksight_transformer.pipeline import Batch, Pipeline

MAX_MEASUREMENTS = 10_000

_VERDICTS = VerdictMetrics(metrics.WORKER)


class ClassifyPayload(Payload):
    measurements: list[msgspec.Raw]

    def __post_init__(self) -> None:
        if len(self.measurements) > MAX_MEASUREMENTS:
            raise ValueError(f"it holds {self.rows} measurements, and the limit is {MAX_MEASUREMENTS}")

    @property
    def rows(self) -> int:
        return len(self.measurements)


class ClassifyTask:
    queue = CLASSIFY_QUEUE
    payload_type = ClassifyPayload

    def __init__(
        self, pipeline: Pipeline, runner: Runner, max_rows: int, ready: Callable[[], bool] = lambda: True
    ) -> None:
        self._pipeline, self._runner, self._max_rows, self._ready = pipeline, runner, max_rows, ready
        self._probe_rows = 0
        """After a failure, how many blank rows the predictor has to score to show that it works."""

    def check(self) -> None:
        if not self._ready():
            raise UnavailableError("the predictor is away, not ready, or serves another model name")
        if rows := self._probe_rows:
            self._probe_rows = 1
            try:
                self._runner.run(to_tensors(np.zeros((rows, len(FEATURE_NAMES)), np.float32)))
            except BlocksightError as error:
                # A wrong token, model name or limit is the operator's to mend, so messages wait for that too.
                raise UnavailableError(f"the predictor cannot score: {error}") from error
            self._probe_rows = 0

    def run(self, payloads: Sequence[ClassifyPayload]) -> list[Answer]:
        documents = (_document(raw) for payload in payloads for raw in payload.measurements)
        batch = self._pipeline.featurize(self._pipeline.examine(documents))
        _VERDICTS.history_failures.inc(batch.history_failed)
        results: list[Result] = []
        for start in range(0, len(batch.rows), self._max_rows):
            rows = slice(start, start + self._max_rows)
            part = Batch(batch.rows[rows], batch.features[rows], batch.readable[rows], batch.history_failed)
            results += self._pipeline.conclude(part, self._score(part)).results
            metrics.WORKER.batch_rows.observe(len(part.rows))
        metrics.WORKER.rows.inc(len(results))
        _VERDICTS.count(results)
        remaining = iter(results)
        return [{"results": list(islice(remaining, payload.rows))} for payload in payloads]

    def _score(self, batch: Batch) -> Scores:
        try:
            return self._runner.run(batch.tensors)
        except BlocksightError as error:
            # A refusal may be of the batch's size, which is the worker's choice and no message's fault.
            self._probe_rows = len(batch.rows) if isinstance(error, InvalidInputError) else 1
            raise


def _document(raw: msgspec.Raw) -> Document:
    """An element is a measurement, or a string that holds one's text."""
    view = memoryview(raw)
    if view[0] == ord('"'):
        with suppress(ValueError):
            return msgspec.json.decode(view, type=str)
    return view
