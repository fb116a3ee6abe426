import numpy as np
import pytest

from blocksight.core.runner import Scores
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from blocksight_transformer.history import HistoryError
from blocksight_transformer.pipeline import Pipeline
from support.measurements import handshake, measurement

UNWITNESSED_RESET = measurement(
    path=[], tls_handshakes=[handshake("harbour.example", "connection_reset")], control=None
)


class FixedRunner:
    def __init__(self, label):
        self.label = label

    def run(self, tensors):
        rows = len(tensors["dns_nxdomain"])
        probabilities = np.tile(np.float32([0.25, 0.75] if self.label else [0.75, 0.25]), (rows, 1))
        return Scores(np.full(rows, self.label), probabilities, "fixed")


class BrokenHistory:
    def exchange(self, observations):
        raise HistoryError("the disk is gone")


@pytest.mark.parametrize(
    ("document", "label", "verdict", "mechanism"),
    [
        (EXAMPLE_MEASUREMENT, 1, "blocked", "tls.reset"),
        (EXAMPLE_MEASUREMENT, 0, "unknown", ""),
        (measurement(), 0, "ok", ""),
        (measurement(), 1, "ok", ""),
        (UNWITNESSED_RESET, 1, "unknown", ""),
    ],
)
def test_blocked_needs_the_models_label_and_something_to_name(document, label, verdict, mechanism):
    (result,) = Pipeline().classify([document], FixedRunner(label))
    assert (result.verdict, result.mechanism, result.model_version) == (verdict, mechanism, "fixed")


def test_a_bad_row_keeps_its_place_and_spares_the_others():
    pipeline = Pipeline()
    batch = pipeline.featurize(pipeline.examine([b"junk", EXAMPLE_MEASUREMENT]))
    classified = pipeline.conclude(batch, FixedRunner(1).run(batch.tensors))
    assert [result.verdict for result in classified.results] == ["error", "blocked"]
    assert classified.scores.label.tolist() == [-1, 1]
    assert classified.scores.probabilities.tolist() == [[0, 0], [0.25, 0.75]]


def test_a_failing_store_costs_the_history_features_alone(caplog):
    pipeline = Pipeline(BrokenHistory())
    batch = pipeline.featurize(pipeline.examine([measurement()]))
    assert batch.history_failed
    assert batch.features[0, 4] == 200
    assert np.isnan(batch.features[0, 9:]).all()
    assert "the disk is gone" in caplog.text
