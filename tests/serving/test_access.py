"""The token, the bind address and the ports."""

import socket

import grpc
import psutil
import pytest
from tritonclient.grpc import service_pb2

from blocksight.core.errors import InvalidInputError, UnauthenticatedError
from blocksight.serving.clients.remote_classifier import RemoteClassifier
from blocksight.serving.headers import read_token
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support import services, v2

TOKEN = "s3cret-t0ken"
BEARER = {"authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    token_file = tmp_path_factory.mktemp("token") / "token"
    token_file.write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    env = {"BLOCKSIGHT_TOKEN_FILE": str(token_file), "BLOCKSIGHT_ACCESS_LOG": "true"}
    with (
        services.predictor(env=env, ready=False) as predictor,
        services.transformer(predictor, env=env, ready=False) as grpc_hop,
        services.transformer(predictor, env=env, protocol="v2") as rest_hop,
    ):
        yield [predictor, grpc_hop.wait_ready(), rest_hop]


@pytest.mark.parametrize("protocol", v2.PROTOCOLS)
def test_inference_needs_the_token(guarded, protocol):
    for service in guarded:
        for wrong in ("", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}"):
            answer = v2.infer(
                service, protocol, v2.features(), headers={"authorization": wrong} if wrong else {}
            )
            assert answer.status in v2.UNAUTHENTICATED
        assert v2.infer(service, protocol, v2.features(), headers=BEARER).status in v2.OK
        assert TOKEN not in service.logs()


@pytest.mark.parametrize("protocol", v2.PROTOCOLS)
def test_a_missing_and_a_wrong_token_read_differently(guarded, protocol):
    def error(headers):
        return v2.infer(guarded[1], protocol, v2.features(), headers=headers).error

    assert "no token" in error({}) and "no token" in error({"authorization": "Bearer"})
    assert "is wrong" in error({"authorization": "Bearer guess"})


@pytest.mark.parametrize("verb", ["predict", "explain"])
def test_v1_needs_the_token(guarded, verb):
    path = f"/v1/models/{v2.MODEL}:{verb}"
    statuses = [guarded[1].request("POST", path, EXAMPLE_MEASUREMENT, sent)[0] for sent in ({}, BEARER)]
    assert statuses == [401, 200]


def test_metadata_needs_the_token_and_health_does_not(guarded):
    for service in guarded:
        for path in ("/v2", f"/v2/models/{v2.MODEL}"):
            status, headers, _ = service.request("GET", path, headers={"authorization": "Bearer \xff"})
            assert (status, headers["WWW-Authenticate"]) == (401, "Bearer")
            assert service.request("GET", path, headers=BEARER)[0] == 200
        for path in ("/v2/health/live", "/v2/health/ready", f"/v2/models/{v2.MODEL}/ready", "/metrics"):
            assert service.status(path) == 200
        with v2.channel(service) as channel:
            stub = v2.stub(channel)
            assert stub.ModelReady(service_pb2.ModelReadyRequest(name=v2.MODEL)).ready
            for method, request in (
                (stub.ServerMetadata, service_pb2.ServerMetadataRequest()),
                (stub.ModelMetadata, service_pb2.ModelMetadataRequest(name=v2.MODEL)),
            ):
                assert method.future(request).code() == grpc.StatusCode.UNAUTHENTICATED
                assert method(request, metadata=tuple(BEARER.items())).name


def test_the_remote_classifier_sends_its_token(guarded):
    assert RemoteClassifier(guarded[1].url, token=TOKEN).classify([b"{}"])[0].verdict == "error"
    with pytest.raises(UnauthenticatedError):
        RemoteClassifier(guarded[1].url).classify([bytes(5_000_000)])


@pytest.mark.parametrize("content", [None, "", " \n", "two\nlines"])
def test_an_unusable_token_file_never_leaves_the_server_open(tmp_path, content):
    if content is not None:
        (tmp_path / "token").write_text(content)
    with pytest.raises(InvalidInputError, match="token file"):
        read_token(tmp_path / "token")


def test_only_loopback_is_bound_by_default(guarded):
    for service in guarded:
        connections = psutil.Process(service.process.pid).connections()
        listening = {
            (each.laddr.ip.removeprefix("::ffff:"), each.laddr.port)
            for each in connections
            if each.status == psutil.CONN_LISTEN
        }
        assert listening == {("127.0.0.1", service.http_port), ("127.0.0.1", service.grpc_port)}


@pytest.mark.parametrize("flag", ["http_port", "grpc_port"])
def test_a_second_server_on_a_port_says_so(guarded, flag):
    port = getattr(guarded[0], flag)
    with services.predictor(f"--{flag}", port, ready=False) as second:
        assert second.process.wait(services.PATIENCE) == 1
        assert f"cannot listen on 127.0.0.1, port {port}" in second.logs()
        assert "Traceback" not in second.logs()


def test_host_sets_the_address():
    with services.predictor("--host", "::1", ready=False) as predictor:
        predictor.http, predictor.grpc = f"[::1]:{predictor.http_port}", f"[::1]:{predictor.grpc_port}"
        assert v2.infer(predictor.wait_ready(), "grpc", v2.features()).status == "OK"
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", predictor.http_port))
