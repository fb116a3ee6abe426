"""Bounds on work in flight, deadlines and abandoned work, with the model held up by a gate."""

import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import grpc
import pytest
from tritonclient.grpc import service_pb2

from blocksight.serving.admission import RefusalPace
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support import services, v2
from support.gated_predictor import POISON
from support.polling import wait_until

IN_FLIGHT = "blocksight_requests_in_flight"
each_protocol = pytest.mark.parametrize("protocol", v2.PROTOCOLS)


@pytest.fixture(scope="module")
def gated():
    with ExitStack() as running:
        predictor = running.enter_context(services.gated_predictor("--max_requests_in_flight", 6))
        limits = ("--max_requests_in_flight", 8, "--max_bytes_in_flight", 1_000_000)
        hops = {
            name: running.enter_context(
                services.transformer(predictor, *limits, protocol=protocol, ready=False)
            )
            for name, protocol in (("grpc-hop", "grpc-v2"), ("rest-hop", "v2"))
        }
        yield {"predictor": predictor, **{name: hop.wait_ready() for name, hop in hops.items()}}


@pytest.fixture
def predictor(gated):
    return gated["predictor"]


@pytest.fixture(params=["predictor", "grpc-hop", "rest-hop"])
def front(gated, request):
    return gated[request.param]


@contextmanager
def busy(predictor):
    """Keep the predictor's one thread busy, and yield a function that sends a request in the background."""
    with ThreadPoolExecutor(10) as pool, predictor.gate.closed():
        pool.submit(v2.infer, predictor, "grpc", v2.features(1, first=[0]))
        wait_until(predictor.gate.runs, "the first run")
        yield lambda *args, **options: pool.submit(v2.infer, *args, **options)
    predictor.wait_metric(IN_FLIGHT, 0)


def scoring(*scores):
    return v2.features(len(scores), first=list(scores))


@each_protocol
def test_past_the_bound_on_requests_comes_a_refusal(predictor, front, protocol):
    with busy(predictor) as send:
        accepted = [send(front, protocol, scoring(0.5)) for _ in range(5)]
        predictor.wait_metric(IN_FLIGHT, 6)
        refused = v2.infer(front, protocol, scoring(0.5))
        assert front.status("/v2/health/live") == front.status("/v2/health/ready") == 200
    assert refused.status in v2.OVERLOADED
    assert protocol == "grpc" or refused.headers["Retry-After"] == "1"
    assert all(each.result().status in v2.OK for each in accepted)


@each_protocol
def test_past_the_bound_on_bytes_comes_a_refusal(gated, predictor, protocol):
    transformer = gated["grpc-hop"]
    large = v2.measurements(EXAMPLE_MEASUREMENT + " " * 600_000)
    with busy(predictor) as send:
        accepted = send(transformer, protocol, large)
        predictor.wait_metric(IN_FLIGHT, 2)
        assert transformer.metric("blocksight_bytes_in_flight") > 600_000
        refused = v2.infer(transformer, protocol, large)
    assert refused.status in v2.OVERLOADED and "bytes are in flight" in refused.error
    assert accepted.result().status in v2.OK
    larger_than_the_bound = v2.measurements(EXAMPLE_MEASUREMENT + " " * 2_000_000)
    assert v2.infer(transformer, protocol, larger_than_the_bound).status in v2.OK


def test_refusals_are_prompt_until_they_flood_and_then_wait_at_most_a_second():
    pace = RefusalPace()
    pauses = [pace.pause(100.0) for _ in range(5000)]
    assert not any(pauses[:500]) and pauses == sorted(pauses) and 0.9 < pauses[-1] <= 1
    assert pace.pause(101.1) == 0


def test_a_crowd_that_comes_at_once_is_refused_and_probes_are_answered(predictor):
    body, _ = v2.rest_request(scoring(0.25))
    head = f"POST {v2.INFER} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    with busy(predictor) as send, ExitStack() as crowd, v2.channel(predictor) as channel:
        for _ in range(5):
            send(predictor, "grpc", scoring(0.5))
        predictor.wait_metric(IN_FLIGHT, 6)
        address = ("127.0.0.1", predictor.http_port)
        callers = [crowd.enter_context(socket.create_connection(address, 60)) for _ in range(200)]
        for caller in callers:
            caller.sendall((head + body) * 4)
        calls = [v2.stub(channel).ModelInfer.future(v2.grpc_request(scoring(0.25))) for _ in range(1500)]
        assert predictor.status("/v2/health/live") == 200
        assert v2.stub(channel).ServerLive(service_pb2.ServerLiveRequest()).live
        assert {call.code().name for call in calls} == {"RESOURCE_EXHAUSTED"}
        for caller in callers:
            replies = b""
            while replies.count(b"HTTP/1.1 429") < 4:
                more = caller.recv(4096)
                assert more
                replies += more


@each_protocol
def test_expired_work_is_dropped(predictor, front, protocol):
    with busy(predictor):
        assert v2.infer(front, protocol, scoring(0.25), timeout=0.3).status in v2.DEADLINE
        predictor.wait_metric(IN_FLIGHT, 1)
    assert predictor.gate.runs() == [[0]]


@pytest.mark.parametrize("verb", ["predict", "explain"])
def test_v1_has_the_same_deadline_and_bound_on_bytes(gated, predictor, verb):
    transformer, path = gated["grpc-hop"], f"/v1/models/{v2.MODEL}:{verb}"
    large = EXAMPLE_MEASUREMENT + " " * 600_000
    with busy(predictor) as send:
        assert v2.send_rest(transformer, EXAMPLE_MEASUREMENT, {"grpc-timeout": "300m"}, path).status == 504
        predictor.wait_metric(IN_FLIGHT, 1)
        send(transformer, "grpc", v2.measurements(large))
        predictor.wait_metric(IN_FLIGHT, 2)
        assert v2.send_rest(transformer, large, path=path).status == 429


def test_tritons_timeout_parameter_is_a_deadline(predictor):
    request = v2.grpc_request(scoring(0.25), parameters={"timeout": {"int64_param": 50_000}})
    body, _ = v2.rest_request(scoring(0.25), parameters={"timeout": 50_000})
    with busy(predictor):
        for answer in (v2.send_grpc(predictor, request), v2.send_rest(predictor, body)):
            assert answer.status in v2.DEADLINE and "0.05 s" in answer.error


def test_abandoned_work_is_dropped(predictor, front):
    body, _ = v2.rest_request(scoring(0.25))
    with busy(predictor), v2.channel(front) as channel:
        call = v2.stub(channel).ModelInfer.future(v2.grpc_request(scoring(0.25)))
        with socket.create_connection(("127.0.0.1", front.http_port)) as client:
            client.sendall(
                f"POST {v2.INFER} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
            )
            predictor.wait_metric(IN_FLIGHT, 3)
        call.cancel()
        wait_until(lambda: predictor.metric(IN_FLIGHT) == 1, "both calls to be dropped", 20)
    assert predictor.gate.runs() == [[0]]


def test_waiting_requests_merge_and_each_gets_its_own_rows(predictor):
    requests = dict(zip(v2.ENCODINGS, ([0.125], [0.25, 0.375], [0.625] * 3, [0.75]), strict=True))
    with busy(predictor) as send:
        answers = [send(predictor, encoding, scoring(*scores)) for encoding, scores in requests.items()]
        predictor.wait_metric(IN_FLIGHT, 5)
    assert [each.result().outputs["probabilities"][:, 1].tolist() for each in answers] == [*requests.values()]
    assert [len(run) for run in predictor.gate.runs()] == [1, 7]


@each_protocol
def test_a_request_that_breaks_the_model_fails_alone(predictor, front, protocol):
    with busy(predictor) as send:
        bad, good = send(front, protocol, scoring(POISON)), send(front, protocol, scoring(0.25))
        predictor.wait_metric(IN_FLIGHT, 3)
    assert bad.result().status in v2.INTERNAL and good.result().status in v2.OK
    assert "secret" not in bad.result().error + predictor.logs()
    assert '"exception": "RuntimeError"' in predictor.logs()


@contextmanager
def stalled_uploads(service, count, timeout=None):
    """gRPC calls whose message does not come while the block runs."""
    stall = Future()
    with v2.channel(service) as channel:
        method = channel.stream_unary("/inference.GRPCInferenceService/ModelInfer")
        try:
            yield [method.future(iter(stall.result, None), timeout) for _ in range(count)], stall
        finally:
            if not stall.done():
                stall.set_result(None)


def test_stalled_grpc_uploads_neither_hold_up_nor_crowd_out_other_calls(gated):
    transformer = gated["grpc-hop"]
    large = v2.measurements(EXAMPLE_MEASUREMENT + " " * 900_000)
    assert v2.infer(transformer, "grpc", large).status == "OK"
    with stalled_uploads(transformer, 7) as (stalled, stall):
        transformer.wait_metric(IN_FLIGHT, 7)
        time.sleep(0.5)  # One that is still waiting for its turn may be refused.
        assert transformer.metric("blocksight_bytes_in_flight") == 0
        assert all(v2.infer(transformer, protocol, large).status in v2.OK for protocol in v2.PROTOCOLS)
        assert not any(call.done() for call in stalled)
        stall.set_result(None)
        assert {call.code().name for call in stalled} == {"INVALID_ARGUMENT"}


@pytest.mark.parametrize(("outcome", "timeout"), [("cancelled", None), ("deadline", 1)])
def test_a_grpc_call_that_ends_during_its_upload_is_not_invalid(predictor, outcome, timeout):
    before = predictor.metric("blocksight_requests_total", outcome=outcome)
    with stalled_uploads(predictor, 1, timeout) as ((call,), _):
        if timeout is None:
            predictor.wait_metric(IN_FLIGHT, 1)
            call.cancel()
        predictor.wait_metric("blocksight_requests_total", before + 1, outcome=outcome)


def test_a_client_may_send_keepalive_pings(predictor):
    """gRPC's default throws a client out at its third ping in five minutes."""
    options = [("grpc.keepalive_time_ms", 100), ("grpc.http2.max_pings_without_data", 0)]
    with busy(predictor), grpc.insecure_channel(predictor.grpc, options) as channel:
        call = v2.stub(channel).ModelInfer.future(v2.grpc_request(scoring(0.25)), timeout=5)
        assert call.code().name == "DEADLINE_EXCEEDED"


def test_every_request_has_a_time_out():
    with services.gated_predictor("--request_timeout_seconds", 0.2) as predictor, predictor.gate.closed():
        for protocol in v2.PROTOCOLS:
            answer = v2.infer(predictor, protocol, scoring(0))
            assert answer.status in v2.DEADLINE and "0.2 s" in answer.error
        with socket.create_connection(("127.0.0.1", predictor.http_port), timeout=60) as stalled:
            stalled.sendall(f"POST {v2.INFER} HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{{".encode())
            assert stalled.recv(4096).startswith(b"HTTP/1.1 504")
