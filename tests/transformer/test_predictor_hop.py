"""What the transformer sends to its predictor, and what it makes of each answer."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from blocksight.core.errors import InvalidInputError
from blocksight.core.ports import free_ports
from blocksight.serving.clients.address import Address
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support import services, v2
from support.polling import wait_until
from support.scripted_predictor import LABEL, PROBABILITIES, VERSION, ScriptedPredictor

INPUTS = v2.measurements(EXAMPLE_MEASUREMENT)
TRACE = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01", "tracestate": "a=1", "x-request-id": "r1"}
each_protocol = pytest.mark.parametrize("protocol", v2.PROTOCOLS)


@pytest.fixture(scope="module", params=["grpc-v2", "v2"])
def pair(request):
    with (
        ScriptedPredictor() as predictor,
        services.transformer(predictor, protocol=request.param) as transformer,
    ):
        yield predictor, transformer


@each_protocol
def test_the_deadline_trace_and_version_reach_the_predictor(pair, protocol):
    predictor, transformer = pair
    headers = {**TRACE, "cookie": "mine", "authorization": "Bearer mine"}
    answer = v2.infer(transformer, protocol, INPUTS, headers=headers, timeout=20, version=VERSION)
    assert answer.outputs["verdict"].tolist() == ["blocked"] and answer.version == VERSION
    call = predictor.calls[-1]
    assert TRACE.items() <= call["headers"].items() and not {"cookie", "authorization"} & set(call["headers"])
    assert 0 < call["seconds"] < 21 and call["version"] == VERSION


@each_protocol
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        *(
            (status, status)
            for status in (v2.INVALID, v2.OVERLOADED, v2.DEADLINE, v2.INTERNAL, v2.UNAVAILABLE)
        ),
        (v2.UNAUTHENTICATED, v2.UNAVAILABLE),
        (v2.NOT_FOUND, v2.UNAVAILABLE),
    ],
)
def test_the_predictors_errors_keep_their_meaning(pair, protocol, given, expected):
    predictor, transformer = pair
    predictor.script = [given] * (3 if given == v2.UNAVAILABLE else 1)
    answer = v2.infer(transformer, protocol, INPUTS)
    assert answer.status in expected and "predictor" in answer.error and "127.0.0.1" not in answer.error
    assert predictor.script == []


@each_protocol
def test_an_unavailable_predictor_is_tried_again(pair, protocol):
    predictor, transformer = pair
    predictor.script = [v2.UNAVAILABLE] * 2
    assert v2.infer(transformer, protocol, INPUTS).status in v2.OK


@pytest.mark.parametrize(
    ("outputs", "name"),
    [
        ([LABEL], "probabilities"),
        ([{**LABEL, "shape": [2], "data": [1, 1]}, PROBABILITIES], "label"),
        ([{**LABEL, "datatype": "FP32"}, PROBABILITIES], "label"),
        ([LABEL, {**PROBABILITIES, "data": [1]}], "probabilities"),
    ],
)
def test_a_wrong_output_is_named(pair, outputs, name):
    predictor, transformer = pair
    predictor.script = [outputs]
    answer = v2.infer(transformer, "json", INPUTS)
    assert answer.status == 500 and f"'{name}'" in answer.error


def test_calls_spread_over_every_address_of_a_name():
    """`localhost` stands in for a headless Service, with one pod on each of its two addresses."""
    (port,) = free_ports(1)
    flags = ("--history", "none", "--predictor_host", f"localhost:{port}")
    with (
        ScriptedPredictor("127.0.0.1", port) as first,
        services.Service("transformer", *flags) as transformer,
    ):
        transformer.wait_ready()
        with ScriptedPredictor("[::1]", port) as second:
            wait_until(
                lambda: v2.infer(transformer, "grpc", INPUTS) and second.calls, "a call to the late pod"
            )
            first.calls, second.calls = [], []
            for _ in range(20):
                v2.infer(transformer, "grpc", INPUTS)
            assert len(first.calls) >= 5 and len(second.calls) >= 5
        assert all(v2.infer(transformer, "grpc", INPUTS).status == "OK" for _ in range(5))


@pytest.mark.parametrize("hop", ["grpc-v2", "v2"])
def test_a_draining_predictor_is_used_for_as_long_as_it_answers(hop):
    with (
        services.gated_predictor("--drain_delay_seconds", 600) as predictor,
        services.transformer(predictor, protocol=hop) as transformer,
        ThreadPoolExecutor(1) as pool,
    ):
        with predictor.gate.closed():
            held = pool.submit(v2.infer, transformer, "grpc", INPUTS)
            wait_until(predictor.gate.runs, "the held call")
            predictor.process.terminate()
            # The transformer's checks are the only requests that get past the gate.
            wait_until(
                lambda: predictor.metric("blocksight_requests_total", outcome="ok") >= 4, "four checks"
            )
        assert held.result().status == "OK"
        assert v2.infer(transformer, "binary", INPUTS).status == transformer.status("/v2/health/ready") == 200
        assert predictor.stop() == 0
        transformer.wait_status("/v2/health/ready", 503)


def test_a_killed_predictor_is_survived_on_either_hop():
    """Started as the controller starts them: named after the service, and told no protocol."""
    with services.predictor(ready=False) as predictor:
        flags = ("--model_name", "my-service", "--history", "none")
        grpc_hop, rest_hop = (
            services.Service("transformer", *flags, "--predictor_host", host)
            for host in (predictor.grpc, predictor.http)
        )

        def statuses():
            routes = [(hop, protocol) for hop in (grpc_hop, rest_hop) for protocol in v2.PROTOCOLS]
            return {v2.infer(*route, INPUTS, model="my-service").status for route in routes}

        with grpc_hop, rest_hop:
            for hop, protocol in ((grpc_hop, "grpc-v2"), (rest_hop, "v2")):
                hop.wait_ready()
                wait_until(lambda: f'"protocol": "{protocol}"' in hop.logs(), "the log line")  # noqa: B023
            assert statuses() == set(v2.OK)
            predictor.kill()
            assert statuses() == set(v2.UNAVAILABLE)
            for hop in (grpc_hop, rest_hop):
                assert hop.wait_status("/v2/health/ready", 503).status("/v2/health/live") == 200
            predictor.start()
            grpc_hop.wait_ready()
            rest_hop.wait_ready()
            assert statuses() == set(v2.OK)


@pytest.mark.parametrize(
    ("text", "endpoint", "authority", "prefix"),
    [
        ("name-predictor.space", "name-predictor.space:80", "name-predictor.space", ""),
        ("[::1]:9", "[::1]:9", "[::1]:9", ""),
        ("https://gateway/a b/", "gateway:443", "gateway", "/a%20b"),
        ("http://host:1/v2/models/m/infer", "host:1", "host:1", ""),
    ],
)
def test_addresses(text, endpoint, authority, prefix):
    address = Address.parse(text)
    assert (address.endpoint, address.authority, address.prefix) == (endpoint, authority, prefix)


@pytest.mark.parametrize(
    "text", ["", "host:port", "ftp://host", "http://me:secret@host", "[::1", "a..b", "a b"]
)
def test_bad_addresses(text):
    with pytest.raises(InvalidInputError, match="HOST:PORT") as caught:
        Address.parse(text)
    assert "secret" not in str(caught.value)
