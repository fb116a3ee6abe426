import asyncio

import numpy as np
import pytest

from blocksight.core.runner import Scores
from blocksight.core.schema import FEATURE_NAMES
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from blocksight_transformer.explain.explanation import explain_row, explain_row_async
from blocksight_transformer.explain.shapley import BASELINE, Mixtures
from blocksight_transformer.pipeline import Pipeline
from support.measurements import NOTICE, connect, fetch, measurement, query

HOST, HTTP = "harbour.example", "http://harbour.example/"


def explained(document, runner):
    """The arguments of `explain_row`, but for the last."""
    pipeline = Pipeline()
    batch = pipeline.featurize(pipeline.examine([document], describe=True))
    (result,) = pipeline.conclude(batch, runner.run(batch.tensors)).results
    return batch.rows[0], result, batch.features[0]


def test_shapley_values_of_a_known_game():
    mixtures = Mixtures(np.ones_like(BASELINE))
    a, b, c, d = (mixtures.tensors[name][:, 0] for name in FEATURE_NAMES[:4])
    score = 0.1 + 0.2 * a + 0.6 * b * c * d
    start, shares = mixtures.share_out(Scores(score > 0.5, np.stack([1 - score, score], axis=1), "game"))
    assert start == pytest.approx(0.1)
    assert [share.moved for share in shares] == pytest.approx([0.2] * 4 + [0] * 8, abs=1e-6)


@pytest.mark.parametrize(
    "document", [EXAMPLE_MEASUREMENT, measurement(), b"junk"], ids=["reset", "ok", "junk"]
)
def test_a_remote_model_gives_the_same_explanation(document):
    runner = OnnxRunner()

    async def score(tensors):
        return runner.run(tensors)

    arguments = explained(document, runner)
    local = explain_row(*arguments, runner)
    assert str(asyncio.run(explain_row_async(*arguments, score))) == str(local)
    moved = sum(each.moved for each in local.contributions)
    assert local.baseline_probability + moved == pytest.approx(local.result.probability, abs=1e-6)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (measurement(path=[], queries=[query(HOST, failure="dns_nxdomain_error")]), "dns_"),
        (measurement(path=[], queries=[query(HOST, "127.0.0.1")]), "dns_"),
        (measurement(HTTP, [fetch(HTTP, body=NOTICE)], queries=[query(HOST, "10.1.2.3")]), "dns_"),
        (measurement(path=[], tcp_connect=[connect(failure="connection_refused")]), "tcp_"),
        (EXAMPLE_MEASUREMENT, "http_status"),
        (measurement(HTTP, [fetch(HTTP, body=NOTICE)]), "body_"),
    ],
    ids=["denied", "loopback", "notice at a private address", "refused", "reset", "notice"],
)
def test_the_layer_that_failed_gets_the_credit(document, cause):
    runner = OnnxRunner()
    explanation = explain_row(*explained(document, runner), runner)
    moved = {each.feature: each.moved for each in explanation.contributions}
    assert explanation.result.verdict == "blocked"
    assert sum(share for feature, share in moved.items() if feature.startswith(cause)) > 0.8
    assert cause == "body_" or moved["body_similarity_score"] == 0
    assert explanation.baseline_probability + sum(moved.values()) == pytest.approx(
        explanation.result.probability, abs=1e-6
    )
