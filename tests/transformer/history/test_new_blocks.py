"""History can settle a row that cannot tell by itself, and it never hides a block."""

from pathlib import Path

import numpy as np
import pytest

from blocksight.core.runner import Scores
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_transformer.explain.explanation import explain_row
from blocksight_transformer.history import open_history
from blocksight_transformer.pipeline import Pipeline
from support.measurements import ARTICLE, connect, fetch, handshake, measurement, query

RELEASED_MODEL = Path(__file__).parents[2] / "released" / "model.onnx"
HOST, HTTP, TIMEOUT = "harbour.example", "http://harbour.example/", "generic_timeout_error"
BLOCKS = {
    "tcp.timeout": {"tcp_connect": [connect(failure=TIMEOUT, t0=0.05, t=10.05)], "tls_handshakes": None},
    "tls.timeout": {"tls_handshakes": [handshake(HOST, TIMEOUT, t0=0.1, t=10.1)]},
    "tls.reset": {"tls_handshakes": [handshake(HOST, "connection_reset")]},
}
NO_CONTROL = {"control": None, "control_failure": TIMEOUT}
RESET = {"path": [], **BLOCKS["tls.reset"]}
UNSETTLED = {
    **{name: {"path": [], **keys, **NO_CONTROL} for name, keys in BLOCKS.items()},
    "dns.failure": {
        "path": [],
        "queries": [query(HOST, failure="dns_servfail_error")],
        "tcp_connect": None,
        "tls_handshakes": None,
    },
    "http.blockpage": {
        "url": HTTP,
        "path": [fetch(HTTP, 403, "<h1>403 Forbidden</h1>")],
    },
}


def rows(days, keys=None, each_day=4, network="AS64512"):
    """Measurements on those days, counted from the last day of April."""
    return [
        measurement(
            header={
                "measurement_start_time": f"{np.datetime64('2024-04-30') + day} 00:{minute:02}:00",
                "probe_asn": network,
            },
            **keys or {},
        )
        for day in days
        for minute in range(each_day)
    ]


def after(past, keys, runner=None, day=31):
    pipeline = Pipeline(open_history("memory"))
    pipeline.featurize(pipeline.examine(past))
    return pipeline.classify(rows([day], keys, 1), runner or OnnxRunner())[0]


MONTH, WEEK = range(1, 31), range(24, 31)


@pytest.mark.parametrize("model", [None, RELEASED_MODEL], ids=["bundled", "stored"])
@pytest.mark.parametrize("mechanism", BLOCKS)
def test_a_clean_past_hides_no_block(model, mechanism):
    keys, runner = {"path": [], **BLOCKS[mechanism]}, OnnxRunner(model)
    result = after(rows(MONTH), keys, runner)
    assert (result.verdict, result.mechanism) == ("blocked", mechanism)
    assert result.probability >= after([], keys, runner).probability - 0.05


def test_a_country_that_blocks_little_is_no_alibi_for_a_stored_model():
    past = rows(WEEK, RESET) + rows(WEEK, {"url": "https://other.example/"}, 40)
    pipeline = Pipeline(open_history("memory"))
    batch = pipeline.featurize(pipeline.examine(past + rows([31], RESET, 1)))
    assert batch.features[-1, -2] < 0.5 and np.isnan(batch.tensors["country_block_rate_7d"][-1, 0])
    assert batch.tensors["domain_block_rate_30d"][-1, 0] == 1


def test_even_a_model_that_trusts_a_clean_past_is_called_once():
    class TrustsHistory:
        calls = 0

        def run(self, tensors):
            self.calls += 1
            blocked = ~(tensors["domain_block_rate_30d"][:, 0] < 0.5)
            return Scores(blocked.astype(np.int64), np.stack([~blocked, blocked], 1).astype(np.float32), "1")

    runner = TrustsHistory()
    assert (after(rows(MONTH), RESET, runner).verdict, runner.calls) == ("blocked", 1)


def test_the_explanation_says_that_history_was_set_aside():
    runner, pipeline = OnnxRunner(RELEASED_MODEL), Pipeline(open_history("memory"))
    pipeline.featurize(pipeline.examine(rows(MONTH)))
    batch = pipeline.featurize(pipeline.examine(rows([31], {"path": [], **BLOCKS["tcp.timeout"]}, 1)))
    (result,) = pipeline.conclude(batch, runner.run(batch.tensors)).results
    explanation = explain_row(batch.rows[0], result, batch.features[0], runner)
    moved = sum(each.moved for each in explanation.contributions)
    assert batch.features[0, 9:].tolist() == [1, 0, 0]
    assert explanation.baseline_probability + moved == pytest.approx(result.probability, abs=1e-6)
    assert "set aside" in str(explanation)


@pytest.mark.parametrize("mechanism", UNSETTLED)
def test_a_week_of_blocks_settles_what_one_row_cannot(mechanism):
    result = after(rows(range(1, 24)) + rows(WEEK, RESET), UNSETTLED[mechanism])
    assert (result.verdict, result.mechanism, result.decided_by) == ("blocked", mechanism, "model")
    assert "blocked on this network on 7 of the last 7 days" in result.reason
    for past in ([], rows(MONTH)):
        result = after(past, UNSETTLED[mechanism])
        assert (result.verdict, result.probability < 0.5) == ("unknown", True)


@pytest.mark.parametrize("mechanism", UNSETTLED)
def test_history_cannot_confirm_itself(mechanism):
    keys = UNSETTLED[mechanism]
    assert after(rows(MONTH, keys), keys).verdict == "unknown"
    assert after(rows(range(1, 8), RESET) + rows(range(8, 40), keys), keys, day=40).verdict == "unknown"


def test_a_page_that_may_be_a_notice_is_settled_and_the_sites_own_is_not():
    doubtful = "<title>Site blocked</title>" + "<a href=/>Offers</a>" * 50
    past = rows(WEEK, RESET)
    for body, verdict in ((doubtful, "blocked"), (ARTICLE, "unknown")):
        assert after(past, {"url": HTTP, "path": [fetch(HTTP, body=body)], **NO_CONTROL}).verdict == verdict


PASTS = {
    "blocked on another network, and untested on this": (rows(WEEK, RESET, network="AS2"), "blocked"),
    "blocked on this network alone": (rows(WEEK, RESET, 1) + rows(WEEK, None, 20, "AS2"), "blocked"),
    "the control is blocked too, and a few probes get through": (
        rows(range(10, 17), RESET)
        + rows(range(17, 31), UNSETTLED["tls.reset"])
        + rows(range(17, 31), NO_CONTROL, 1),
        "blocked",
    ),
    "blocked on another network alone": (rows(WEEK, RESET, 20, "AS2") + rows(WEEK), "unknown"),
    "lifted yesterday": (rows(range(1, 30), RESET) + rows([30]), "unknown"),
    "one run of many rows, past midnight": (rows([29, 30], RESET, 60), "unknown"),
    "a stray failure each day": (rows(MONTH, RESET, 1) + rows(MONTH), "unknown"),
}


@pytest.mark.parametrize("case", PASTS)
def test_which_past_is_a_precedent(case):
    past, verdict = PASTS[case]
    result = after(past, UNSETTLED["tls.reset"])
    assert (result.verdict, result.probability >= 0.5) == (verdict, verdict == "blocked")


def test_a_second_upload_with_a_new_report_id_counts_once():
    header = {"measurement_start_time": "2024-05-01 00:00:00"}
    uploads = [measurement(header={**header, "report_id": f"upload-{number}"}) for number in range(5)]
    pipeline = Pipeline(open_history("memory"))
    assert np.isnan(pipeline.featurize(pipeline.examine([*uploads, *rows([2])])).features[-1, -1])
