"""History may raise a row's probability, but it never hides a block."""

import asyncio
from pathlib import Path

import numpy as np
import pytest

from blocksight.core.runner import Scores
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_transformer.explain.explanation import explain_row
from blocksight_transformer.history import open_history
from blocksight_transformer.pipeline import Pipeline
from support.measurements import connect, handshake, measurement

RELEASED_MODEL = Path(__file__).parents[2] / "released" / "model.onnx"
TIMEOUT = "generic_timeout_error"
BLOCKS = {
    "tcp.timeout": {"tcp_connect": [connect(failure=TIMEOUT, t0=0.05, t=10.05)], "tls_handshakes": None},
    "tls.timeout": {"tls_handshakes": [handshake("harbour.example", TIMEOUT, t0=0.1, t=10.1)]},
    "tls.reset": {"tls_handshakes": [handshake("harbour.example", "connection_reset")]},
}


def day_of_rows(day, **keys):
    times = (f"2024-05-{day:02} {hour:02}:00:00" for hour in range(20))
    return [measurement(header={"measurement_start_time": time}, **keys) for time in times]


def after_ten_clean_days(documents):
    pipeline = Pipeline(open_history("memory"))
    pipeline.featurize(pipeline.examine(row for day in range(1, 11) for row in day_of_rows(day)))
    return pipeline, pipeline.featurize(pipeline.examine(documents))


@pytest.mark.parametrize("model", [None, RELEASED_MODEL], ids=["bundled", "stored"])
@pytest.mark.parametrize("mechanism", BLOCKS)
def test_the_first_day_of_a_block_is_blocked(model, mechanism):
    pipeline, batch = after_ten_clean_days(day_of_rows(11, path=[], **BLOCKS[mechanism]))
    results = pipeline.conclude(batch, batch.score(OnnxRunner(model).run)).results
    assert {(result.verdict, result.mechanism) for result in results} == {("blocked", mechanism)}
    assert min(result.probability for result in results) >= 0.5
    assert batch.features[0, 9:].tolist() == [1, 0, 0]


def test_only_the_rows_that_history_may_have_cleared_are_scored_again():
    sizes = []

    async def trusts_history(tensors):
        blocked = np.isnan(tensors["domain_block_rate_30d"][:, 0]) & (
            tensors["tcp_connect_failed"][:, 0] == 1
        )
        sizes.append(len(blocked))
        return Scores(blocked.astype(np.int64), np.stack([~blocked, blocked], 1).astype(np.float32), "1")

    failed = [day_of_rows(11, path=[], **BLOCKS[name])[0] for name in ("tls.reset", "tcp.timeout")]
    _, batch = after_ten_clean_days([day_of_rows(11)[0], b"junk", *failed])
    assert asyncio.run(batch.score_async(trusts_history)).label.tolist() == [0, 0, 0, 1]
    assert sizes == [4, 2]


def test_the_explanation_says_that_history_was_set_aside():
    runner = OnnxRunner(RELEASED_MODEL)
    pipeline, batch = after_ten_clean_days(day_of_rows(11, path=[], **BLOCKS["tcp.timeout"])[:1])
    (result,) = pipeline.conclude(batch, batch.score(runner.run)).results
    explanation = explain_row(batch.rows[0], result, batch.features[0], runner)
    moved = sum(each.moved for each in explanation.contributions)
    assert explanation.baseline_probability + moved == pytest.approx(result.probability, abs=1e-6)
    assert "set aside" in str(explanation)
