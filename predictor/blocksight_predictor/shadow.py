"""Scores live traffic a second time with the shadow model, apart from the replies."""

import asyncio
import logging
import time
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blocksight.core.runner import Scores
from blocksight.core.schema import FEATURE_NAMES, FeatureMatrix
from blocksight.serving.metrics import Metrics
from blocksight_predictor.shadow_metrics import ShadowMetrics
from blocksight_predictor.shadow_process import ShadowAnswer, ShadowProcess

logger = logging.getLogger(__name__)

_MAX_WAITING_ROWS = 2000
# A container's CPU quota ignores priority, so the shadow rests three times as long as it works.
_REST_FACTOR, _MIN_REST_SECONDS, _MAX_REST_SECONDS = 3, 0.02, 5
_HUNG_SECONDS = 120
_RESTART_SECONDS = 5
_NO_ROWS = np.empty((0, len(FEATURE_NAMES)), np.float32)


class _Scored(NamedTuple):
    features: FeatureMatrix
    live: Scores


class Shadow:
    def __init__(self, location: Path, poll_seconds: float, metrics: Metrics) -> None:
        self._location = location
        self._poll_seconds = poll_seconds
        self._metrics = ShadowMetrics(metrics)
        self._waiting: list[_Scored] = []
        self._waiting_rows = 0
        self._offered = asyncio.Event()
        self._failure_logged = False

    def offer(self, features: FeatureMatrix, live: Scores, predictor_is_busy: bool) -> None:
        """Keep the rows for the shadow model, or drop them. It never waits."""
        if predictor_is_busy or self._waiting_rows >= _MAX_WAITING_ROWS:
            self._metrics.dropped["busy"].inc(len(features))
        else:
            self._waiting.append(_Scored(features, live))
            self._waiting_rows += len(features)
            self._offered.set()

    async def run(self) -> None:
        """Score what is offered, until cancelled."""
        while True:
            try:
                process = ShadowProcess(self._location)
                try:
                    await self._feed(process)
                finally:
                    process.kill()
            except OSError:
                logger.error("The shadow model's process ended or hung; starting another")
            except Exception:  # No fault here may stop the predictor.
                logger.exception("The shadow model failed; starting it again")
            await asyncio.sleep(_RESTART_SECONDS)

    async def _feed(self, process: ShadowProcess) -> None:
        await self._ask(process, _NO_ROWS)
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._offered.wait(), self._poll_seconds)
            self._offered.clear()
            taken, self._waiting, self._waiting_rows = self._waiting, [], 0
            started = time.monotonic()
            if not taken:
                await self._ask(process, _NO_ROWS)
                continue
            for version, scored in groupby(taken, lambda each: each.live.model_version):
                await self._compare(process, version, list(scored))
            rest = _REST_FACTOR * (time.monotonic() - started)
            await asyncio.sleep(min(max(rest, _MIN_REST_SECONDS), _MAX_REST_SECONDS))

    async def _compare(self, process: ShadowProcess, live_version: str, scored: list[_Scored]) -> None:
        features = np.concatenate([each.features for each in scored])
        try:
            answer = await self._ask(process, features)
        except OSError:
            self._metrics.dropped["failed"].inc(len(features))
            raise
        if not answer.labels:
            self._metrics.dropped["failed" if answer.version else "no_model"].inc(len(features))
            return
        labels = np.concatenate([each.live.label for each in scored])
        probabilities = np.concatenate([each.live.probabilities for each in scored])
        self._metrics.compare(features, Scores(labels, probabilities, live_version), answer)

    async def _ask(self, process: ShadowProcess, features: FeatureMatrix) -> ShadowAnswer:
        answer = await asyncio.wait_for(asyncio.to_thread(process.score, features), _HUNG_SECONDS)
        if answer.load_error:
            self._metrics.loads["failed"].inc()
            logger.error("The shadow model did not load: %s", answer.load_error)
        if answer.newly_loaded:
            self._metrics.loaded(answer.version)
            self._failure_logged = False
            logger.info("Shadowing with model %s", answer.version, extra={"shadow_version": answer.version})
        if answer.run_error and not self._failure_logged:
            self._failure_logged = True
            logger.error("The shadow model %s fails on live rows: %s", answer.version, answer.run_error)
        return answer
