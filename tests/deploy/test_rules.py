"""What the CRD's schema accepts, and KServe's webhook, Knative or the cluster later refuses or ignores."""

import re
import shutil
import tomllib

import pytest

from blocksight.core.schema import MODEL_NAME
from support.manifests import (
    COMBINATIONS,
    KSERVE_FIELDS,
    MANIFESTS,
    OVERLAYS,
    ROOT,
    VARIANTS,
    build,
    inference_service,
    is_knative,
    kustomize,
    of_kind,
    pod_templates,
    resolved_service,
    selects,
)

KNATIVE_POD_FIELDS = {
    *("containers", "volumes", "serviceAccountName", "imagePullSecrets"),
    *("enableServiceLinks", "automountServiceAccountToken"),
}
KNATIVE_PORTS = {8012, 8013, 8022, 9090, 9091}
KNATIVE_VARIABLES = {"PORT", "K_SERVICE", "K_CONFIGURATION", "K_REVISION"}
KNATIVE_PATHS = {"/", "/dev", "/dev/log", "/tmp", "/var", "/var/log"}


def broken_rules(service, name):
    component = service["spec"][name]
    (container,) = component["containers"]
    variables = {variable["name"]: variable for variable in container["env"]}
    ports = [port["containerPort"] for port in container["ports"]]
    probes = [container["readinessProbe"], container["livenessProbe"]]
    handlers = [probe.get("httpGet") or probe["grpc"] for probe in probes]
    rules = {
        "replicas": 1 <= component["minReplicas"] <= component["maxReplicas"],
        "protocol": variables["PROTOCOL"]["value"] == "v2",
        "PYTHONPATH": "PYTHONPATH" not in variables,
        "batcher or logger": not {"batcher", "logger"} & component.keys(),
        "probe port": all(handler["port"] in ports for handler in handlers),
    }
    if is_knative(service):
        rules |= {
            "metric": component["scaleMetric"] == "concurrency" and "autoScaling" not in component,
            "one port": len(ports) == 1,
            "port name": container["ports"][0]["name"] == ("h2c" if "grpc" in probes[0] else "http1"),
            "reserved port": not KNATIVE_PORTS & set(ports),
            "reserved variable": not KNATIVE_VARIABLES & variables.keys(),
            "reserved path": all(
                m["mountPath"] not in KNATIVE_PATHS for m in container.get("volumeMounts", [])
            ),
            "fieldRef": all("fieldRef" not in v.get("valueFrom", {}) for v in variables.values()),
            "pod field": component.keys() <= KSERVE_FIELDS | KNATIVE_POD_FIELDS,
            "readiness period": probes[0].get("periodSeconds", 0) > 0 or "timeoutSeconds" not in probes[0],
        }
    else:
        keda = service["metadata"]["annotations"].get("serving.kserve.io/autoscalerClass") == "keda"
        metrics = component["autoScaling"]["metrics"]
        rules |= {
            "metric": keda and "scaleMetric" not in component,
            "threshold": all("value" in m["external"]["target"] for m in metrics if m["type"] == "External"),
            "canary": "canaryTrafficPercent" not in component,
            # The transformer calls the predictor's pods on their own port, whichever the Service leads to.
            "REST first": name == "predictor" or [p["name"] for p in container["ports"]] == ["http", "grpc"],
        }
    return [rule for rule, holds in rules.items() if not holds]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("component", ["transformer", "predictor"])
def test_no_rule_is_broken(variant, component):
    service = resolved_service(build(variant))
    assert service["metadata"]["name"] == MODEL_NAME  # the controller serves the model under this name
    assert broken_rules(service, component) == []


def add_to(field, item):
    return lambda component: component["containers"][0][field].append(item)


def set_field(**fields):
    return lambda component: component.update(fields)


@pytest.mark.parametrize(
    ("variant", "mistake", "rule"),
    [
        ("plain", set_field(minReplicas=99), "replicas"),
        ("plain", set_field(scaleMetric="cpu"), "metric"),
        ("plain", set_field(securityContext={"fsGroup": 1}), "pod field"),
        ("plain", set_field(logger={"mode": "all"}), "batcher or logger"),
        ("plain", add_to("ports", {"name": "h2c", "containerPort": 8081}), "one port"),
        ("plain", add_to("env", {"name": "PYTHONPATH", "value": "/x"}), "PYTHONPATH"),
        ("plain", add_to("env", {"name": "PORT", "value": "1"}), "reserved variable"),
        ("plain", add_to("env", {"name": "POD", "valueFrom": {"fieldRef": {}}}), "fieldRef"),
        ("plain", add_to("volumeMounts", {"name": "state", "mountPath": "/tmp"}), "reserved path"),
        ("standard", set_field(scaleMetric="concurrency"), "metric"),
        ("standard", set_field(canaryTrafficPercent=10), "canary"),
    ],
)
def test_a_mistake_breaks_its_rule(variant, mistake, rule):
    service = inference_service(build(variant))
    mistake(service["spec"]["transformer"])
    assert broken_rules(service, "transformer") == [rule]


@pytest.mark.parametrize("variant", VARIANTS)
def test_pods_are_confined(variant):
    for pod in pod_templates(build(variant)).values():
        (container,) = pod["spec"]["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert {"cpu", "memory"} <= container["resources"]["requests"].keys()
        assert "memory" in container["resources"]["limits"]
        assert pod["spec"]["automountServiceAccountToken"] is False
        # A Service named blocksight-http would otherwise set BLOCKSIGHT_HTTP_PORT.
        assert pod["spec"]["enableServiceLinks"] is False


def test_the_default_overlay_is_the_plain_file_at_this_version():
    assert build("default") == build("plain")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    for role, pod in pod_templates(build("plain")).items():
        assert pod["spec"]["containers"][0]["image"] == f"blocksight-{role}:{version}"


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_one_file_names_every_image(overlay, tmp_path):
    manifests = shutil.copytree(MANIFESTS, tmp_path / "manifests")
    images = manifests / "components" / "images" / "kustomization.yaml"
    images.write_text(images.read_text().replace("newName: ", "newName: registry.example/"))
    for pod in pod_templates(kustomize(manifests / "overlays" / overlay)).values():
        assert pod["spec"]["containers"][0]["image"].startswith("registry.example/")


def test_both_modes_aim_at_the_same_work_in_flight():
    knative, standard = (inference_service(build(variant))["spec"] for variant in ("plain", "standard"))
    for name in ("transformer", "predictor"):
        target = standard[name]["autoScaling"]["metrics"][0]["external"]["target"]
        assert int(float(target["value"])) == knative[name]["scaleTarget"]  # Knative's is a whole number


def test_the_network_policy_lets_in_the_pods_that_keep_history():
    objects = build("worker")
    pods = pod_templates(objects)
    (policy,) = of_kind(objects, "NetworkPolicy")
    (rule,) = policy["spec"]["ingress"]
    assert [role for role in pods if selects(policy["spec"]["podSelector"]["matchLabels"], pods[role])] == [
        "valkey"
    ]
    assert rule["ports"] == [{"port": pods["valkey"]["spec"]["containers"][0]["ports"][0]["containerPort"]}]
    for role in ("transformer", "worker"):
        assert selects(rule["from"][0]["podSelector"]["matchLabels"], pods[role])


def test_keda_scales_the_worker_with_the_worker_s_own_broker():
    objects = build("worker")
    (deployment,), (scaled,) = of_kind(objects, "Deployment"), of_kind(objects, "ScaledObject")
    (authentication,) = of_kind(objects, "TriggerAuthentication")
    assert scaled["spec"]["scaleTargetRef"]["name"] == deployment["metadata"]["name"]
    assert "replicas" not in deployment["spec"]
    assert 1 <= scaled["spec"]["minReplicaCount"] <= scaled["spec"]["maxReplicaCount"]
    assert scaled["spec"]["triggers"][0]["authenticationRef"]["name"] == authentication["metadata"]["name"]

    variables = deployment["spec"]["template"]["spec"]["containers"][0]["env"]
    (broker,) = (variable for variable in variables if variable["name"] == "BLOCKSIGHT_BROKER")
    assert authentication["spec"]["secretTargetRef"] == [
        {"parameter": "host", **broker["valueFrom"]["secretKeyRef"]}
    ]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_is_cluster_local_or_asks_for_a_token(variant):
    objects = build(variant)
    service = inference_service(objects)
    label = f"networking.{'knative.dev' if is_knative(service) else 'kserve.io'}/visibility"
    public = service["metadata"]["labels"].get(label) != "cluster-local"
    assert public == ("public" in variant)
    for role in ("transformer", "predictor") if public else ():
        variables = pod_templates(objects)[role]["spec"]["containers"][0]["env"]
        assert "BLOCKSIGHT_TOKEN_FILE" in [variable["name"] for variable in variables]


@pytest.mark.parametrize("variant", ["plain", "grpc", "standard"])
def test_the_first_call_in_the_docs_finds_the_transformers_pod(variant):
    selector = re.search(r"kubectl get pod -l (\S+)", (ROOT / "docs" / "deployment.md").read_text())[1]
    labels = dict(pair.split("=") for pair in selector.split(","))
    assert [role for role, pod in pod_templates(build(variant)).items() if selects(labels, pod)] == [
        "transformer"
    ]


def test_the_runtime_holds_the_same_container_as_the_base():
    base, runtime = (pod_templates(build(name))["predictor"]["spec"] for name in ("plain", "runtime"))
    del runtime["containers"][0]["args"]
    assert runtime == base


def test_each_budget_guards_one_service_and_lets_a_drain_go_on():
    objects = build(COMBINATIONS[0])
    pods, guarded = pod_templates(objects), []
    for budget in of_kind(objects, "PodDisruptionBudget"):
        (role,) = (role for role in pods if selects(budget["spec"]["selector"]["matchLabels"], pods[role]))
        assert 0 < budget["spec"]["maxUnavailable"] < inference_service(objects)["spec"][role]["minReplicas"]
        guarded.append(role)
    assert sorted(guarded) == ["predictor", "transformer"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_pod_monitor_takes_the_pods_that_have_metrics(variant):
    (monitor,) = of_kind(build("monitoring"), "PodMonitor")
    names = monitor["spec"]["podMetricsEndpoints"][0]["relabelings"][0]["regex"].split("|")
    for pod in pod_templates(build(variant)).values():
        taken = selects(monitor["spec"]["selector"]["matchLabels"], pod)
        taken &= pod["spec"]["containers"][0]["name"] in names
        assert taken == ("prometheus.io/port" in pod["metadata"].get("annotations", {}))
