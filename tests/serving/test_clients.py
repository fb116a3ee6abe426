"""Ordinary clients against the real services."""

import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http

from blocksight.core.errors import NotFoundError, UnavailableError
from blocksight.core.ports import free_ports
from blocksight.core.schema import to_tensors
from blocksight.serving.clients.remote_classifier import RemoteClassifier
from blocksight.serving.clients.remote_runner import RemoteRunner
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from blocksight_transformer.pipeline import Pipeline
from support import v2
from support.programs import require_program
from support.services import BLOCKSIGHT

EXAMPLES = Path(__file__).parents[2] / "examples" / "measurements.jsonl"


@pytest.fixture(scope="module")
def runner():
    return OnnxRunner()


@pytest.fixture(scope="module")
def tensors():
    matrix = np.random.default_rng(0).random((40, 12), np.float32)
    matrix[::3, 5:] = np.nan
    matrix[:, 4] = 200
    return to_tensors(matrix)


def triton_infer(service, mode, tensors, **options):
    api = tritonclient.grpc if mode == "grpc" else tritonclient.http
    binary = {} if mode == "grpc" else {"binary_data": mode == "binary"}
    inputs = []
    for name, array in tensors.items():
        datatype = {"f": "FP32", "i": "INT64", "O": "BYTES"}[array.dtype.kind]
        inputs.append(api.InferInput(name, list(array.shape), datatype).set_data_from_numpy(array, **binary))
    with api.InferenceServerClient(service.grpc if mode == "grpc" else service.http) as client:
        return client.infer(v2.MODEL, inputs, **options)


@pytest.mark.parametrize("mode", ["json", "binary", "grpc"])
def test_tritonclient_gets_the_models_scores(service, mode, runner, tensors):
    result = triton_infer(service, mode, tensors)
    expected = runner.run(tensors)
    np.testing.assert_array_equal(result.as_numpy("label"), expected.label)
    np.testing.assert_array_equal(result.as_numpy("probabilities"), expected.probabilities)


@pytest.mark.parametrize("shape", [(2,), (2, 1)])
@pytest.mark.parametrize("mode", ["json", "binary", "grpc"])
def test_tritonclient_gets_verdicts(transformer, mode, shape):
    documents = np.array([EXAMPLE_MEASUREMENT.encode(), b"{"], object).reshape(shape)
    result = triton_infer(transformer, mode, {"measurement": documents})
    assert result.as_numpy("verdict").tolist() == [b"blocked", b"error"]
    assert result.as_numpy("mechanism").tolist() == [b"tls.reset", b""]
    assert result.as_numpy("label").tolist() == [1, -1]
    assert result.as_numpy("probabilities")[1].tolist() == [0, 0]
    assert result.as_numpy("features") is None


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
@pytest.mark.parametrize("mode", ["json", "binary", "grpc"])
def test_tritonclient_with_compression(service, mode, algorithm, runner, tensors):
    names = ["compression"] if mode == "grpc" else ["request_compression", "response_compression"]
    result = triton_infer(service, mode, tensors, **{f"{name}_algorithm": algorithm for name in names})
    np.testing.assert_array_equal(result.as_numpy("probabilities"), runner.run(tensors).probabilities)


@pytest.mark.parametrize("api", [tritonclient.http, tritonclient.grpc], ids=["rest", "grpc"])
def test_tritonclient_reads_health_and_metadata(service, api, runner):
    is_grpc = api is tritonclient.grpc
    as_json = {"as_json": True} if is_grpc else {}
    with api.InferenceServerClient(service.grpc if is_grpc else service.http) as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready(v2.MODEL) and client.is_model_ready(v2.MODEL, runner.version)
        assert "binary_tensor_data" in client.get_server_metadata(**as_json)["extensions"]
        metadata = client.get_model_metadata(v2.MODEL, runner.version, **as_json)
    assert metadata["versions"] == [runner.version] and metadata["platform"]
    inputs, outputs = ([tensor["name"] for tensor in metadata[key]] for key in ("inputs", "outputs"))
    assert inputs == (v2.NAMES if service.is_predictor else ["measurement"])
    texts = [] if service.is_predictor else ["verdict", "mechanism", "reason", "features"]
    assert outputs == ["label", "probabilities", *texts]
    assert [int(size) for size in metadata["outputs"][1]["shape"]] == [-1, 2]


def test_kserves_own_clients(stack):
    """They run apart, since kserve and tritonclient.grpc cannot share a process."""
    cases = [
        [service.url, service.grpc, json.loads(v2.rest_request(service.inputs)[0])["inputs"]]
        for service in stack.values()
    ]
    script = Path(__file__).parents[1] / "support" / "kserve_clients.py"
    printed = subprocess.check_output([sys.executable, "-P", script], input=json.dumps(cases), text=True)
    for service, answers in zip(stack.values(), json.loads(printed), strict=True):
        expected = v2.infer(service, "grpc", service.inputs).outputs["probabilities"].tolist()
        assert answers == {"health": [True] * 6, "probabilities": [expected] * 4}


def test_curl_with_no_content_type(service):
    body, _ = v2.rest_request(service.inputs)
    command = [require_program("curl", "curl"), "-sf", service.url + v2.INFER, "-d", body]
    assert json.loads(subprocess.check_output(command))["outputs"][0]["shape"] == [2]


@pytest.mark.parametrize("protocol", ["grpc-v2", "v2"])
def test_remote_runner_matches_the_local_one(service, protocol, runner, tensors):
    host = service.http if protocol == "v2" else service.grpc
    remote = RemoteRunner(host, protocol)
    scores, expected = remote.run(tensors), runner.run(tensors)
    assert remote.ready() and scores.model_version == runner.version
    np.testing.assert_array_equal(scores.probabilities, expected.probabilities)
    remote.close()
    with pytest.raises(NotFoundError):
        RemoteRunner(host, protocol, model_name="other").run(tensors)


@pytest.mark.parametrize("protocol", ["grpc-v2", "v2"])
def test_remote_runner_without_a_server(protocol, tensors):
    remote = RemoteRunner(f"127.0.0.1:{free_ports(1)[0]}", protocol)
    assert not remote.ready()
    with pytest.raises(UnavailableError):
        remote.run(tensors)


@pytest.mark.parametrize("route", ["", "/", v2.INFER])
def test_remote_classifier_returns_whole_results(transformer, runner, route):
    documents = [*EXAMPLES.read_bytes().splitlines(), b"\xff", EXAMPLE_MEASUREMENT]
    results = RemoteClassifier(transformer.url + route).classify(documents)
    assert results == Pipeline().classify(documents, runner)


def assert_agrees(answer, lines):
    assert answer.status in v2.OK, answer.error
    for name in ("verdict", "mechanism", "reason"):
        assert answer.outputs[name].tolist() == [line[name] for line in lines]
    probabilities = [line["probability"] for line in lines]
    np.testing.assert_allclose(answer.outputs["probabilities"][:, 1], probabilities, atol=1e-6)
    assert {answer.version} == {line["model_version"] for line in lines}


def classify(*paths):
    printed = subprocess.check_output([BLOCKSIGHT, "classify", "--history", "none", *paths])
    return [json.loads(line) for line in printed.splitlines()]


def test_every_encoding_and_hop_agrees_with_classify(stack):
    lines = classify(EXAMPLES)
    assert {"ok", "blocked"} <= {line["verdict"] for line in lines}
    for hop in ("grpc-hop", "rest-hop"):
        for encoding in v2.ENCODINGS:
            inputs = v2.measurements(*EXAMPLES.read_bytes().splitlines())
            assert_agrees(v2.infer(stack[hop], encoding, inputs), lines)


def test_every_real_row_gets_the_verdict_that_classify_gives(stack, shared_data):
    files = sorted((shared_data / "real").glob("*.jsonl.gz"))
    rows = [row for file in files for row in gzip.decompress(file.read_bytes()).splitlines()]
    with (shared_data / "real" / "labels.csv").open() as labels:
        assert len(rows) == len(list(csv.DictReader(labels))) == 1725
    lines = classify(*files)
    assert "error" not in {line["verdict"] for line in lines}
    for number, start in enumerate(range(0, len(rows), 200)):
        inputs = v2.measurements(*rows[start : start + 200])
        # Each batch goes over both protocols, and the batches take turns with their two encodings.
        for hop, encodings in (("grpc-hop", ("grpc", "grpc-typed")), ("rest-hop", ("binary", "json"))):
            assert_agrees(v2.infer(stack[hop], encodings[number % 2], inputs), lines[start : start + 200])
