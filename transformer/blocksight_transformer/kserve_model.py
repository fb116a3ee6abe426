"""The transformer as a KServe model: the pipeline's stages, with the predictor as their runner."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeAlias

import msgspec
import numpy as np

from blocksight.core.result import Result
from blocksight.core.runner import Scores
from blocksight.core.schema import STATUS_FEATURE, Tensors, to_matrix
from blocksight.core.scores import no_scores
from blocksight.serving.call import current_call
from blocksight.serving.contract import FEATURES, MEASUREMENT_INPUT, MEASUREMENTS, RESULT_OUTPUT
from blocksight.serving.inference import Instances, Output
from blocksight.serving.metrics import VerdictMetrics
from blocksight.serving.model import ServedModel
from blocksight.serving.payloads import input_tensors, to_infer_response
from blocksight.serving.sdk import InferRequest, InferResponse
from blocksight_transformer.examiner import examine_request
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from blocksight_transformer.explain.explanation import Explanation
from blocksight_transformer.nettests import nettests
from blocksight_transformer.pipeline import Batch, Pipeline
from blocksight_transformer.predictor_client import PredictorClient
from blocksight_transformer.reading import USUAL_TEST
from blocksight_transformer.remote_explanation import explain_remotely, single_rows
from blocksight_transformer.settings import DEFAULT_BYTES_IN_FLIGHT, LEAST_BYTES_A_ROW

_HISTORY_THREADS = 4


_Request: TypeAlias = InferRequest | dict[str, Any]
"""A dictionary is a v1 request."""


class _Prepared(NamedTuple):
    request: _Request
    rows: Batch | Tensors


class _Predicted(NamedTuple):
    prepared: _Prepared
    scores: Scores


class Transformer(ServedModel):
    component = "transformer"
    platform = "blocksight"
    signatures = (MEASUREMENTS, FEATURES)
    tests = nettests()
    stages = ("examine", "history", "predict", "conclude")
    example: ClassVar[dict[str, Any]] = {
        "inputs": [
            {"name": MEASUREMENT_INPUT, "datatype": "BYTES", "shape": [1], "data": [EXAMPLE_MEASUREMENT]}
        ]
    }
    example_instance = json.loads(EXAMPLE_MEASUREMENT)
    default_bytes_in_flight = DEFAULT_BYTES_IN_FLIGHT
    least_bytes_a_row = LEAST_BYTES_A_ROW
    concurrent_grpc_reads = 1

    def __init__(self, name: str, pipeline: Pipeline, predictor: PredictorClient, max_rows: int) -> None:
        super().__init__(name)
        self._pipeline = pipeline
        self._predictor = predictor
        self._max_rows = max_rows
        self._history_threads = ThreadPoolExecutor(_HISTORY_THREADS, "history")
        self._verdicts = VerdictMetrics(self.metrics)
        self._note_predictor()

    async def start_engine(self) -> None:
        await self._predictor.follow(self._note_predictor)

    def stop(self) -> None:
        super().stop()
        self._history_threads.shutdown(cancel_futures=True)

    def _note_predictor(self) -> None:
        self.ready = self._predictor.trouble is None
        self.why_not_ready = self._predictor.trouble or self.why_not_ready
        self._note_version(self._predictor.version)

    def _note_version(self, version: str) -> None:
        if version != self.version:
            self.version = version
            self.metrics.set_model_version(version)
            self._verdicts.start(version)

    async def refresh(self) -> None:
        await self._predictor.refresh_version()
        self._note_predictor()

    async def preprocess(self, payload: _Request, headers: dict[str, str] | None = None) -> _Prepared:
        # Popped, so that the request's bytes are freed as soon as they have been read.
        if isinstance(payload, dict):
            batch = await self._read(payload.pop("instances"))
        elif payload.inputs[0].name == MEASUREMENT_INPUT:
            batch = await self._read(Instances(payload.inputs.pop().data))
        else:
            return _Prepared(payload, input_tensors(payload))
        return _Prepared(payload, batch)

    async def _read(self, instances: Instances) -> Batch:
        call = current_call()
        rows = await call.in_thread(partial(examine_request, instances, self._pipeline, call))
        del instances
        call.lap("examine")
        batch = await call.in_thread(partial(self._pipeline.featurize, rows), self._history_threads)
        self._verdicts.history_failures.inc(batch.history_failed)
        call.lap("history")
        return batch

    async def predict(
        self,
        payload: _Prepared,
        headers: dict[str, str] | None = None,
        response_headers: dict[str, str] | None = None,
    ) -> _Predicted:
        rows = payload.rows
        scores = await self._score(rows.tensors if isinstance(rows, Batch) else rows)
        current_call().lap("predict")
        return _Predicted(payload, scores)

    async def _score(self, tensors: Tensors) -> Scores:
        if not len(tensors[STATUS_FEATURE]):
            return no_scores(self.version)
        scores = await self._predictor.score(tensors, current_call())
        self._note_version(scores.model_version)
        return scores

    async def explain(self, payload: _Prepared, headers: dict[str, str] | None = None) -> list[Explanation]:
        assert isinstance(payload.rows, Batch), "only v1 has this verb, and it takes only measurements"
        explanations = []
        for row in single_rows(payload.rows):
            explanation, scores = await explain_remotely(row, self._pipeline, self._score, self._max_rows)
            self._count(row, scores, [explanation.result])
            explanations.append(explanation)
        current_call().lap("predict")
        return explanations

    async def postprocess(
        self,
        result: _Predicted | list[Explanation],
        headers: dict[str, str] | None = None,
        response_headers: dict[str, str] | None = None,
    ) -> InferResponse | dict[str, Any]:
        if isinstance(result, list):
            return {"explanations": result}
        (request, rows), scores = result
        self.metrics.batch_rows.observe(len(scores.label))
        if not isinstance(rows, Batch):
            self.metrics.scored(to_matrix(rows), scores.probabilities, scores.model_version)
            return to_infer_response(request, scores)
        classified = self._pipeline.conclude(rows, scores)
        self._count(rows, scores, classified.results)
        response: InferResponse | dict[str, Any] = {"predictions": classified.results}
        if not isinstance(request, dict):
            texts = _text_outputs(request, classified.results)
            response = to_infer_response(request, classified.scores, features=rows.features, **texts)
        current_call().lap("conclude")
        return response

    def _count(self, batch: Batch, scores: Scores, results: list[Result]) -> None:
        self._verdicts.count(results)
        # The features of an app's row are not the model's, and would pass for drift.
        sites = batch.readable & np.array([each.test_name in (USUAL_TEST, None) for each in results], bool)
        self.metrics.scored(batch.features[sites], scores.probabilities[sites], scores.model_version)


def _text_outputs(request: InferRequest, results: list[Result]) -> dict[str, Output]:
    """Each BYTES output is the field of its name, or the whole result."""
    outputs: dict[str, Output] = {}
    for name in (output.name for output in request.request_outputs):
        if name == RESULT_OUTPUT:
            outputs[name] = [msgspec.json.encode(each) for each in results]
        elif name in Result.__struct_fields__:
            outputs[name] = [(getattr(each, name) or "").encode(errors="replace") for each in results]
    return outputs
