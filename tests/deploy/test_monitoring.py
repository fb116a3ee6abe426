"""Every query that ships, on a real Prometheus that scrapes the running services."""

import json
import math
import re
import time

import numpy as np
import onnx
import pytest
import yaml

from blocksight.core.schema import MODEL_NAME
from blocksight.worker.client import classify_via_broker
from blocksight_predictor.onnx_runner import BUNDLED_MODEL
from support.broker import rabbitmq
from support.cluster import Cluster
from support.manifests import MANIFESTS, NAMESPACE, ROOT, build, inference_service, of_kind
from support.polling import wait_until
from support.prometheus import prometheus

VARIANT = "shared-history+worker+standard+token+pod-monitor+dashboard"
ROLES = ("predictor", "transformer", "worker")
TOKEN = "a-long-enough-token"
RULES = MANIFESTS / "alerts" / "rules.yaml"
ROWS = (ROOT / "examples" / "measurements.jsonl").read_text().splitlines()
ALERTS = {
    rule["alert"]: rule["expr"]
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
}
DASHBOARD = json.loads((MANIFESTS / "components" / "dashboard" / "blocksight.json").read_text())
PANELS = {
    f"{panel['title']} {target['refId']}": target["expr"].replace("$namespace", NAMESPACE)
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", [])
}


def scaling_queries():
    components = inference_service(build(VARIANT))["spec"].values()
    return [each["autoScaling"]["metrics"][0]["external"]["metric"]["query"] for each in components]


def pod_monitor_job(cluster, processes):
    """The PodMonitor's relabelling, on what discovery would give: a target for each declared port."""
    (monitor,) = of_kind(cluster.objects, "PodMonitor")
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    targets = []
    for role, process in processes.items():
        labels = {
            "namespace": NAMESPACE,
            "__meta_kubernetes_pod_container_name": cluster.container(role)["name"],
            "__meta_kubernetes_pod_annotation_prometheus_io_port": str(process.http_port),
        }
        addresses = [
            cluster.address(role, port["containerPort"]) for port in cluster.container(role)["ports"]
        ]
        sidecar = labels | {"__meta_kubernetes_pod_container_name": "queue-proxy", "sidecar": "yes"}
        targets += [{"targets": addresses, "labels": labels}, {"targets": [process.http], "labels": sidecar}]
    relabelling = [
        {re.sub("([A-Z])", r"_\1", name).lower(): value for name, value in step.items()}
        for step in endpoint["relabelings"]
    ]
    return {
        "job_name": "pods",
        "metrics_path": endpoint["path"],
        "static_configs": targets,
        "relabel_configs": relabelling,
    }


def write_model_that_always_blocks(path):
    model = onnx.load(BUNDLED_MODEL)
    (threshold,) = (each for each in model.graph.initializer if each.name == "threshold")
    threshold.CopyFrom(onnx.numpy_helper.from_array(np.array(0, np.float32), "threshold"))
    changed = {"voidly_model_version": "shadow", "blocksight_threshold": "0"}
    onnx.helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | changed)
    path.parent.mkdir()
    onnx.save(model, path)


def send_traffic(transformer, broker):
    tensor = {"name": "measurement", "datatype": "BYTES", "shape": [len(ROWS)], "data": ROWS}
    call = ("POST", f"/v2/models/{MODEL_NAME}/infer", json.dumps({"inputs": [tensor]}))
    assert transformer.request(*call, {"Authorization": f"Bearer {TOKEN}"})[0] == 200
    assert len(list(classify_via_broker(broker.url, ROWS))) == len(ROWS)


def wait_for_scrapes(server, count):
    def scrapes():
        return server.query("sum_over_time(up[1h])")

    before = scrapes()
    wait_until(
        lambda: sum(n >= before.get(target, 0) + count for target, n in scrapes().items()) == 2 * len(ROLES),
        "every pod to be scraped both ways",
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each pod is scraped twice, as the prometheus-community chart does: directly, and through a Service."""
    folder = tmp_path_factory.mktemp("monitoring")
    objects = build(VARIANT)
    variables = inference_service(objects)["spec"]["predictor"]["containers"][0]["env"]
    variables.append({"name": "BLOCKSIGHT_SHADOW_MODEL", "value": "/shadow.onnx"})
    with rabbitmq(folder / "rabbitmq") as broker:
        secrets = {
            "blocksight-history": {"password": "0123abcd"},
            "blocksight-broker": {"url": broker.url},
            "blocksight-token": {"token": TOKEN},
        }
        with Cluster(objects, folder, secrets) as cluster:
            write_model_that_always_blocks(cluster.local_path("predictor", "/shadow.onnx"))
            processes = cluster.start_all(ROLES)
            services = [
                {"targets": [each.http for each in processes.values()], "labels": {"namespace": NAMESPACE}}
            ]
            config = {
                "global": {"scrape_interval": "1s"},
                "rule_files": [str(RULES)],
                "scrape_configs": [
                    pod_monitor_job(cluster, processes),
                    {"job_name": "services", "static_configs": services},
                ],
            }
            with prometheus(folder, config) as running:
                # The first round makes the series that a model's version labels.
                for _ in range(2):
                    shadowed = processes["predictor"].metric("blocksight_shadow_rows_total")
                    send_traffic(processes["transformer"], broker)
                    wait_until(
                        lambda n=shadowed: processes["predictor"].metric("blocksight_shadow_rows_total") > n,
                        "the shadow model to score",
                    )
                    wait_for_scrapes(running, 3)
                yield running


def assert_counts_each_pod_once(server, query):
    now = time.time()
    direct = re.sub(r"(blocksight_\w+\{)", r'\1job="pods", ', query)
    both, one = server.query(query, time=now), server.query(direct, time=now)
    assert any(math.isfinite(value) for value in both.values()), f"no data for {query}"
    # The two scrapes fall at different moments, so their rates differ a little.
    assert both == pytest.approx(one, rel=0.5, nan_ok=True)


def test_the_pod_monitor_finds_each_pod_once_on_its_metrics_port(server):
    assert list(server.query('blocksight_ready{job="pods"}').values()) == [1] * len(ROLES)
    assert len(server.query('up{job="pods"}')) == len(ROLES)


@pytest.mark.parametrize("panel", PANELS)
def test_a_panel_has_data(server, panel):
    query = PANELS[panel]
    if "offset 1h" in query:
        assert server.query(query) == {}
        assert list(server.query(query.replace("offset 1h", "offset 1ms")).values()) == [
            pytest.approx(0, abs=0.15)
        ]
    else:
        assert_counts_each_pod_once(server, query)


def test_keda_gets_one_positive_number_for_each_service(server):
    for query in scaling_queries():
        (in_flight,) = server.query(query).values()
        assert 0 < in_flight < 1
        assert_counts_each_pod_once(server, query)


def test_the_alerts_load_and_a_healthy_service_fires_none(server):
    loaded = {rule["name"] for group in server.get("rules")["groups"] for rule in group["rules"]}
    assert loaded == ALERTS.keys()
    firing = {name for name, query in ALERTS.items() if server.query(query)}
    assert firing <= {"BlocksightSlow"}  # A busy test machine can be slow.


def test_the_alerts_select_only_series_that_exist(server):
    selectors = set(re.findall(r"blocksight_\w+(?:\{[^}]*\})?", " ".join(ALERTS.values())))
    assert len(selectors) > 10
    assert [selector for selector in selectors if not server.query(selector)] == []
    for name, label, values in re.findall(r'(blocksight_\w+)\{(\w+)=~"([^"]+)"', " ".join(selectors)):
        assert set(values.split("|")) <= {dict(labels)[label] for labels in server.query(name)}


def test_the_config_map_holds_the_dashboard():
    (config_map,) = of_kind(build("monitoring"), "ConfigMap")
    assert json.loads(config_map["data"]["blocksight.json"]) == DASHBOARD
