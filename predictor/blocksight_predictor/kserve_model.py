"""The predictor as a KServe model."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any, ClassVar, Protocol

from blocksight.core.errors import ModelError
from blocksight.core.runner import Runner, Scores
from blocksight.core.schema import FEATURE_INPUTS, STATUS_FEATURE, FeatureMatrix
from blocksight.core.scores import no_scores
from blocksight.serving.call import current_call
from blocksight.serving.contract import FEATURES
from blocksight.serving.headers import SYNTHETIC
from blocksight.serving.model import ServedModel
from blocksight.serving.payloads import input_tensors, to_infer_response
from blocksight.serving.sdk import InferRequest, InferResponse
from blocksight.serving.settings import MIB
from blocksight_predictor.batching import Batcher
from blocksight_predictor.settings import PredictorSettings
from blocksight_predictor.shadow import Shadow

logger = logging.getLogger(__name__)

_EXAMPLE_ROW = (0, 0, 0, 0, 200, 0.98, 42.0, 80.0, 12.0, 1, None, None)


class VersionedRunner(Runner, Protocol):
    version: str


class Predictor(ServedModel):
    component = "predictor"
    platform = "onnx_onnxv1"
    signatures = (FEATURES,)
    stages = ("queue", "inference")
    example: ClassVar[dict[str, Any]] = {
        "inputs": [
            {"name": spec.name, "datatype": spec.datatype, "shape": [1, 1], "data": [value]}
            for spec, value in zip(FEATURE_INPUTS, _EXAMPLE_ROW, strict=True)
        ]
    }
    default_bytes_in_flight = 32 * MIB
    concurrent_grpc_reads = 16
    # A gRPC client looks for new pods only when a connection closes.
    max_connection_age_seconds = 30

    def __init__(
        self, name: str, load_if_changed: Callable[[], VersionedRunner | None], settings: PredictorSettings
    ) -> None:
        super().__init__(name)
        self._load_if_changed = load_if_changed
        self._poll_seconds = settings.model_poll_seconds
        self._runner: Runner | None = None
        delay = settings.max_batch_delay_ms / 1000
        self._batcher = Batcher(
            settings.usable_threads, settings.max_batch_size, delay, self.metrics, self._on_scored
        )
        shadow_model = settings.shadow_model
        self._shadow = Shadow(shadow_model, self._poll_seconds, self.metrics) if shadow_model else None
        self._loads = self.metrics.counters("model_loads", "Model files tried.", "outcome", ("ok", "failed"))

    def load(self) -> bool:
        """Take up a new model file if there is one. A bad one leaves the last good model serving."""
        try:
            runner = self._load_if_changed()
        except ModelError as error:
            self._loads["failed"].inc()
            self.why_not_ready = str(error)
            logger.error("%s: %s", f"Keeping model {self.version}" if self._runner else "Not ready", error)
        else:
            if runner is not None:
                self._runner, self.version = runner, runner.version
                self.metrics.set_model_version(self.version)
                self.ready = True
                self._loads["ok"].inc()
                logger.info("Serving model %s", self.version, extra={"model_version": self.version})
        return self._runner is not None

    async def start_engine(self) -> None:
        await asyncio.gather(self._watch_model(), *([self._shadow.run()] if self._shadow else []))

    async def _watch_model(self) -> None:
        while True:
            await asyncio.sleep(self._poll_seconds)
            await asyncio.to_thread(self.load)

    def _on_scored(self, features: FeatureMatrix, scores: Scores) -> None:
        self.metrics.scored(features, scores.probabilities, scores.model_version)
        if self._shadow:
            self._shadow.offer(features, scores, self._batcher.is_behind)

    def stop(self) -> None:
        super().stop()
        self._batcher.close()

    async def predict(
        self,
        payload: InferRequest,
        headers: dict[str, str] | None = None,
        response_headers: dict[str, str] | None = None,
    ) -> InferResponse:
        assert self._runner is not None, "requests are refused until a model is ready"
        tensors = input_tensors(payload)
        if not len(tensors[STATUS_FEATURE]):
            return to_infer_response(payload, no_scores(self.version))
        scores = await self._batcher.submit(tensors, self._runner, SYNTHETIC in (headers or {}))
        current_call().lap(None)
        return to_infer_response(payload, scores)
