"""SIGTERM under load: not ready first, then every accepted request finishes, then exit 0."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tritonclient.grpc import service_pb2

from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support import services, v2
from support.polling import wait_until

EACH = 30
NEVER_FINISHES_A_ROW = """
from blocksight.cli.main import main
from blocksight_transformer import reading

def read_measurement(document, read=reading.read_measurement):
    while document == b"stuck":
        pass
    return read(document)

reading.read_measurement = read_measurement
main()
"""


@pytest.mark.parametrize("hop", [None, "grpc-v2", "v2"], ids=["predictor", "grpc-hop", "rest-hop"])
def test_sigterm_loses_no_accepted_request(hop):
    slow_drain = ("--drain_delay_seconds", 600)
    with ExitStack() as running:
        service = predictor = running.enter_context(services.gated_predictor(*slow_drain))
        inputs = v2.features()
        if hop:
            service = running.enter_context(services.transformer(predictor, *slow_drain, protocol=hop))
            inputs = v2.measurements(EXAMPLE_MEASUREMENT)
        pool = running.enter_context(ThreadPoolExecutor(2 * EACH + 2))
        channel = running.enter_context(v2.channel(service))
        health = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(health).status == health_pb2.HealthCheckResponse.SERVING

        with predictor.gate.closed():
            accepted = [pool.submit(v2.infer, service, protocol, inputs) for protocol in v2.PROTOCOLS * EACH]
            service.wait_metric("blocksight_requests_in_flight", 2 * EACH)
            service.process.send_signal(signal.SIGTERM)
            service.wait_status("/v2/health/ready", 503)
            assert next(health).status == health_pb2.HealthCheckResponse.NOT_SERVING
            assert not v2.stub(channel).ServerReady(service_pb2.ServerReadyRequest()).ready

            # Load balancers lag behind readiness, so for a while new requests are still taken.
            accepted += [pool.submit(v2.infer, service, protocol, inputs) for protocol in v2.PROTOCOLS]
            service.wait_metric("blocksight_requests_in_flight", 2 * EACH + 2)
            service.process.send_signal(signal.SIGTERM)
            assert list(health) == []
            for protocol in v2.PROTOCOLS:
                assert v2.infer(service, protocol, inputs).status in v2.UNAVAILABLE
            assert service.status("/v2/health/live") == 200

        assert all(each.result().status in v2.OK for each in accepted)
        assert service.process.wait(services.PATIENCE) == 0
        assert '"level": "error"' not in service.logs()


def test_the_grace_period_bounds_the_drain():
    flags = ("--drain_delay_seconds", 0, "--grace_period_seconds", 0.2)
    with (
        services.gated_predictor(*flags) as predictor,
        ThreadPoolExecutor(2) as pool,
        predictor.gate.closed(),
    ):
        stuck = [pool.submit(v2.infer, predictor, protocol, v2.features()) for protocol in v2.PROTOCOLS]
        predictor.wait_metric("blocksight_requests_in_flight", 2)
        predictor.process.terminate()
        assert all(each.result().status in v2.UNAVAILABLE for each in stuck)
        wait_until(lambda: "2 requests unanswered" in predictor.logs(), "the warning")
        # Its thread is still held up by the gate.
        assert predictor.process.wait(services.PATIENCE) == 0


def test_a_row_that_never_finishes_does_not_keep_the_transformer_alive(stack):
    command = [sys.executable, "-P", "-c", NEVER_FINISHES_A_ROW, "transformer", "--history", "none"]
    flags = ("--predictor_host", stack["predictor"].grpc, "--grace_period_seconds", 0.2)
    with services.Service(command, *flags) as transformer, ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(v2.infer, transformer.wait_ready(), "grpc", v2.measurements("stuck"))
        transformer.wait_metric("blocksight_requests_in_flight", 1)
        assert transformer.stop() == 0
        assert stuck.result().status in v2.UNAVAILABLE
        assert "without waiting for abandoned work" in transformer.logs()
