"""A test is added by writing one file."""

import json
import sys

import pytest

from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_transformer import nettests, reading
from blocksight_transformer.examination import examine
from blocksight_transformer.explain.explanation import explain_row
from blocksight_transformer.history import open_history
from blocksight_transformer.pipeline import Pipeline
from support.measurements import measurement

PIGEON = """
from math import nan

import msgspec

from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.nettests import Nettest
from blocksight_transformer.observation import Finding, HopView, Observation, Step
from blocksight_transformer.rules import Rule

LOST = Rule(id="pigeon.lost", verdict="blocked", probability=0.75, sentence="Pigeons were lost.")


class PigeonKeys(msgspec.Struct):
    requests: int


class Pigeon(Nettest):
    test_keys: PigeonKeys | None = None

    def observe(self, fingerprints, page_model):
        reason = f"{self.test_keys.requests} were lost"
        finding = Finding(LOST, reason, Mechanism.TCP_TIMEOUT)
        clean_load = (0, 0, 0, 0, 200, 1, nan, nan, nan)
        return Observation(self.subject("Pigeon"), bytes(8), clean_load, finding, in_history=False)

    def describe(self):
        return [HopView("the loft", [Step("tcp", "no answer")])]


NETTEST = Pigeon
"""


def pigeon_row(keys):
    return measurement(header={"test_name": "pigeon", "input": None, "test_keys": keys})


@pytest.fixture
def with_pigeon(tmp_path, monkeypatch):
    def forget():
        nettests.nettests.cache_clear()
        reading._decoders.cache_clear()

    (tmp_path / "pigeon.py").write_text(PIGEON)
    monkeypatch.setattr(nettests, "__path__", [*nettests.__path__, str(tmp_path)])
    forget()
    yield
    forget()
    del sys.modules[f"{nettests.__name__}.pigeon"]


def test_a_new_file_gives_verdicts_by_its_own_rule(with_pigeon):
    history, runner = open_history("memory"), OnnxRunner()
    pipeline = Pipeline(history)
    batch = pipeline.featurize(pipeline.examine([pigeon_row({"requests": 3}), measurement()], describe=True))
    classified = pipeline.conclude(batch, runner.run(batch.tensors))
    result, web = classified.results

    assert (result.domain, result.verdict, result.mechanism) == ("Pigeon", "blocked", "tcp.timeout")
    assert (result.rule, result.decided_by, result.probability) == ("pigeon.lost", "rule", 0.75)
    assert web.verdict == "ok"
    assert classified.scores.label.tolist() == [1, 0]
    assert classified.scores.probabilities[0].tolist() == [0.25, 0.75]
    assert history.record(batch.rows) == 1
    assert "the loft" in str(explain_row(batch.rows[0], result, batch.features[0], runner))


def test_a_misshapen_row_of_the_new_test_names_its_fault(with_pigeon):
    row = examine(pigeon_row({"requests": []}))
    assert "$.test_keys.requests" in row.cause
    assert (row.subject.test_name, row.other_test) == ("pigeon", False)


@pytest.mark.parametrize("keys", [{}, {"requests": 3}])
def test_another_tests_row_names_the_tests_that_are_read(with_pigeon, keys):
    row = examine(json.dumps({"test_keys": keys, "test_name": "ndt"}))
    assert row.other_test
    assert all(name in row.cause for name in ("'ndt'", "pigeon", "web_connectivity"))
