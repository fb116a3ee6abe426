"""`--shadow_model`: the second model is compared in the metrics, and nothing it does reaches a caller."""

import math
import signal

import numpy as np
import psutil
import pytest

from blocksight.core.runner import Scores
from blocksight.serving.metrics import Metrics
from blocksight_predictor.shadow import Shadow
from support import services, v2
from support.polling import wait_until
from support.tiny_models import put, tiny_model

ROWS, DROPPED = "blocksight_shadow_rows_total", "blocksight_shadow_dropped_rows_total"
SCORES = [0.125, 0.375, 0.625, 0.875]


def with_threshold(version, threshold):
    return tiny_model(version, metadata={"blocksight_threshold": str(threshold)})


def test_the_life_of_a_shadow_model(tmp_path):
    live, shadow = put(tmp_path / "live.onnx", tiny_model("live")), tmp_path / "shadow.onnx"
    with services.predictor(
        "--model", live, "--shadow_model", shadow, "--model_poll_seconds", 0.05
    ) as service:

        def ask(repeats=1):
            answer = v2.infer(service, "grpc", v2.features(4 * repeats, first=SCORES * repeats))
            assert (answer.version, answer.outputs["label"].tolist()) == ("live", [0, 0, 1, 1] * repeats)

        def shadow_with(version, threshold):
            put(shadow, with_threshold(version, threshold))
            service.wait_metric("blocksight_shadow_model_info", 1, shadow_version=version)

        ask()
        service.wait_metric(DROPPED, 4, reason="no_model")
        assert "shadow model did not load" in service.logs()

        for version, threshold, outcome in (
            ("eager", 0.25, "only_shadow_blocks"),
            ("shy", 0.75, "only_live_blocks"),
        ):
            shadow_with(version, threshold)
            ask()
            versions = {"model_version": "live", "shadow_version": version}
            service.wait_metric(ROWS, 1, outcome=outcome, **versions)
            assert service.metric(ROWS, outcome="agree", **versions) == 3
            assert service.metric("blocksight_shadow_disagreements_total", evidence="dns", **versions) == 1
            assert service.metric("blocksight_shadow_score_difference_bucket", le="0.001", **versions) == 4

        unreadable = [v2.Tensor(each.name, each.datatype, [1], [math.nan]) for each in v2.features()]
        assert (
            v2.infer(service, "grpc", v2.changed(unreadable, "http_status_code", values=[0])).status == "OK"
        )
        wait_until(lambda: "fails on live rows" in service.logs(), "the NaN score to be logged")

        (child,) = psutil.Process(service.process.pid).children()
        assert child.nice() == 19
        child.send_signal(signal.SIGSTOP)
        for _ in range(4):
            ask(500)
        assert service.metric(DROPPED, reason="busy") >= 4000
        child.kill()
        ask()
        wait_until(
            lambda: service.metric("blocksight_shadow_model_loads_total", outcome="ok") == 3, "a restart"
        )

        (child,) = psutil.Process(service.process.pid).children()
        child.send_signal(signal.SIGSTOP)
        assert service.stop() == 0 and "abandoned" not in service.logs()
        wait_until(lambda: not services.is_alive(child), "the shadow's process to end")


def test_serve_hands_the_shadow_to_its_predictor_and_leaves_no_orphan(tmp_path):
    shadow = put(tmp_path / "shadow.onnx", tiny_model("candidate"))
    with services.Service("serve", "--history", "none", "--shadow_model", shadow) as service:
        assert v2.infer(service.wait_ready(), "json", v2.features(3)).status == 200
        service.wait_metric(ROWS, 3, shadow_version="candidate")
        family = psutil.Process(service.process.pid).children(recursive=True)
        service.kill()
        wait_until(lambda: not any(map(services.is_alive, family)), "every process to end")


@pytest.mark.parametrize(("busy", "dropped"), [(False, 0), (True, 2)])
def test_rows_are_dropped_while_live_requests_wait(tmp_path, busy, dropped):
    metrics = Metrics("predictor")
    scores = Scores(np.zeros(2, np.int64), np.zeros((2, 2), np.float32), "live")
    Shadow(tmp_path, 1, metrics).offer(np.zeros((2, 12), np.float32), scores, busy)
    assert metrics.registry.get_sample_value(DROPPED, {"component": "predictor", "reason": "busy"}) == dropped
