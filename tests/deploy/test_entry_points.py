"""Each variant's real entry points, started as its pods would be, with a measurement sent through them."""

import json

import kombu
import numpy as np
import onnx
import pytest
import redis
import tritonclient.grpc
import tritonclient.http

from blocksight.core.schema import MODEL_NAME
from blocksight.worker.client import classify_via_broker
from blocksight_predictor.onnx_runner import BUNDLED_MODEL
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support.broker import rabbitmq
from support.cluster import Cluster
from support.manifests import NAMESPACE, build, inference_service, of_kind
from support.polling import wait_until

SECRETS = {"blocksight-history": {"password": "0123abcd"}}
SERVICES = ("predictor", "transformer")
# History counts a measurement only if it says when and where it was taken.
ORIGIN = {"measurement_start_time": "2025-03-01 12:00:00", "probe_cc": "IT", "probe_asn": "AS64496"}
MEASUREMENT = json.dumps(json.loads(EXAMPLE_MEASUREMENT) | ORIGIN)


def classify(cluster, protocol, port=80):
    """Send the example to the transformer's Service, and return the version of the model that answered."""
    address = cluster.resolve(f"{MODEL_NAME}-transformer.{NAMESPACE}:{port}")
    tensor = protocol.InferInput("measurement", [1], "BYTES")
    tensor.set_data_from_numpy(np.array([MEASUREMENT.encode()], object))
    with protocol.InferenceServerClient(address) as client:
        reply = client.infer(MODEL_NAME, [tensor])
    assert reply.as_numpy("verdict").tolist() == [b"blocked"]
    response = reply.get_response()
    return response["model_version"] if isinstance(response, dict) else response.model_version


@pytest.mark.parametrize("container_concurrency", [None, 8])
def test_default_takes_rest(container_concurrency, tmp_path):
    objects = build("plain")
    inference_service(objects)["spec"]["transformer"]["containerConcurrency"] = container_concurrency
    with Cluster(objects, tmp_path) as cluster:
        processes = cluster.start_all()
        classify(cluster, tritonclient.http)
        assert processes["predictor"].metric("blocksight_requests_total", protocol="grpc", outcome="ok") >= 1
        assert ("--workers" in processes["transformer"].argv) == (container_concurrency is not None)

    # The root is read-only, so history has to land in the volume.
    (mount,) = cluster.container("transformer")["volumeMounts"]
    assert list(cluster.local_path("transformer", mount["mountPath"]).glob("history.*"))


def test_grpc_takes_grpc_and_outlives_its_predictor(tmp_path):
    with Cluster(build("grpc"), tmp_path) as cluster:
        predictor, transformer = cluster.start_all().values()
        classify(cluster, tritonclient.grpc)

        predictor.kill()
        wait_until(lambda: not cluster.passes("transformer", transformer, "readinessProbe"), "not ready")
        assert cluster.passes("transformer", transformer, "livenessProbe")


def test_standard_takes_both_and_calls_the_headless_service(tmp_path):
    objects = build("standard")
    with Cluster(objects, tmp_path) as cluster:
        cluster.start_all()
        assert classify(cluster, tritonclient.http) == classify(cluster, tritonclient.grpc, 8081)

    for role in SERVICES:
        hook = cluster.container(role).get("lifecycle", {}).get("preStop")
        waits = [cluster.settings[role][name] for name in ("drain_delay_seconds", "grace_period_seconds")]
        waits.append(int(hook["exec"]["command"][1]) if hook else 0)
        assert sum(waits) < cluster.pods[role]["spec"]["terminationGracePeriodSeconds"]

    (headless,) = of_kind(objects, "Service")
    assert headless["spec"]["clusterIP"] == "None"
    hosts = [word for word in cluster.container("transformer")["args"] if word.startswith("--predictor_host")]
    assert hosts == [f"--predictor_host={headless['metadata']['name']}:8081"]


@pytest.mark.parametrize("variant", ["canary", "runtime"])
def test_the_downloaded_model_is_served(variant, tmp_path):
    model = onnx.load(BUNDLED_MODEL)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {"voidly_model_version": "candidate"})
    with Cluster(build(variant), tmp_path) as cluster:
        folder = cluster.local_path("predictor", "/mnt/models")
        folder.mkdir(parents=True)
        onnx.save(model, folder / "model.onnx")
        cluster.start_all()
        assert classify(cluster, tritonclient.http) == "candidate"


def test_the_token_and_the_fingerprints_reach_the_services(shared_data, tmp_path):
    mounted = {
        "blocksight-token": {"token": "a-long-enough-token\n"},
        "blocksight-fingerprints": {
            path.name: path.read_text() for path in (shared_data / "fingerprints").glob("*.csv")
        },
    }
    tensor = {"name": "measurement", "datatype": "BYTES", "shape": [1], "data": [MEASUREMENT]}
    body = json.dumps({"inputs": [tensor], "outputs": [{"name": "result"}]})
    call = ("POST", f"/v2/models/{MODEL_NAME}/infer", body)
    with Cluster(build("public+fingerprints"), tmp_path, mounted) as cluster:
        processes = cluster.start_all()
        assert [process.request(*call)[0] for process in processes.values()] == [401, 401]
        reply = processes["transformer"].request(*call, {"Authorization": "Bearer a-long-enough-token"})[2]
    (result,) = json.loads(reply)["outputs"][0]["data"]
    assert json.loads(result)["fingerprints_version"]


def history_keys(cluster):
    password = SECRETS["blocksight-history"]["password"]
    with redis.Redis.from_url(f"redis://:{password}@{cluster.resolve('blocksight-valkey:6379')}") as client:
        return client.keys()


def test_shared_history_lands_in_a_valkey_that_wants_its_password(tmp_path):
    with Cluster(build("shared-history"), tmp_path, SECRETS) as cluster:
        cluster.start_all()
        classify(cluster, tritonclient.http)
        wait_until(lambda: history_keys(cluster), "history to reach Valkey")
        with pytest.raises(redis.AuthenticationError):
            redis.Redis.from_url(f"redis://{cluster.resolve('blocksight-valkey:6379')}").ping()


def test_worker_answers_from_the_queue_that_keda_watches(tmp_path):
    """In Knative mode. test_monitoring.py runs a worker in Standard mode."""
    with (
        rabbitmq(tmp_path / "rabbitmq") as broker,
        Cluster(build("worker"), tmp_path, SECRETS | {"blocksight-broker": {"url": broker.url}}) as cluster,
    ):
        processes = cluster.start_all(("predictor", "worker"))
        (result,) = classify_via_broker(broker.url, [MEASUREMENT])
        assert result.verdict == "blocked"
        wait_until(lambda: history_keys(cluster), "history to reach Valkey")

        # As KEDA's RabbitMQ scaler does: a passive declaration, which fails where there is no such queue.
        (scaled,) = of_kind(cluster.objects, "ScaledObject")
        with kombu.Connection(broker.url) as connection:
            name = scaled["spec"]["triggers"][0]["metadata"]["queueName"]
            assert connection.channel().queue_declare(name, passive=True).consumer_count >= 1
        assert processes["worker"].stop() == 0
