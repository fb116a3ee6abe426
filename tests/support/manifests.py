"""The manifests as kubectl builds them, and the pods that KServe's controller would make of them."""

import copy
import functools
import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from support.programs import require_program

ROOT = Path(__file__).parents[2]
MANIFESTS = ROOT / "manifests"
NAMESPACE = "observatory"
OVERLAYS = sorted(folder.name for folder in (MANIFESTS / "overlays").iterdir())
# Components combine too; a name with + builds an overlay of them, as a user would write it.
COMBINATIONS = [
    "shared-history+worker+standard+cluster-local+token+fingerprints+disruption-budget+pod-monitor+runtime",
    "grpc+shared-history+canary+public+fingerprints+disruption-budget",
]
VARIANTS = ["plain", *OVERLAYS, *COMBINATIONS]


def kustomize(folder):
    command = [require_program("kubectl", "kubectl"), "--kubeconfig", os.devnull, "kustomize", folder]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return list(yaml.safe_load_all(built.stdout))


@functools.cache
def _build(variant):
    if variant == "plain":
        return list(yaml.safe_load_all((MANIFESTS / "inferenceservice.yaml").read_text()))
    if variant in OVERLAYS:
        return kustomize(MANIFESTS / "overlays" / variant)
    with tempfile.TemporaryDirectory() as folder:
        manifests = os.path.relpath(MANIFESTS.resolve(), Path(folder).resolve())
        components = [f"{manifests}/components/{name}" for name in [*variant.split("+"), "images"]]
        overlay = {"resources": [f"{manifests}/base"], "components": components}
        Path(folder, "kustomization.yaml").write_text(yaml.safe_dump(overlay))
        return kustomize(folder)


def build(variant):
    return copy.deepcopy(_build(variant))


def of_kind(objects, kind):
    return [item for item in objects if item["kind"] == kind]


def inference_service(objects):
    (service,) = of_kind(objects, "InferenceService")
    return service


def is_knative(service):
    return service["metadata"]["annotations"]["serving.kserve.io/deploymentMode"] == "Knative"


# What a component holds beside its pod's own fields.
KSERVE_FIELDS = {
    *("minReplicas", "maxReplicas", "scaleMetric", "scaleTarget", "autoScaling", "containerConcurrency"),
    *("timeout", "canaryTrafficPercent", "batcher", "logger", "annotations"),
}


def resolved_service(objects):
    """The InferenceService, with a predictor's `model` merged into its runtime's container."""
    service = copy.deepcopy(inference_service(objects))
    if model := service["spec"]["predictor"].pop("model", None):
        (runtime,) = (each["spec"] for each in of_kind(objects, "ServingRuntime"))
        assert {**model.pop("modelFormat"), "autoSelect": True} in runtime["supportedModelFormats"]
        assert model.pop("protocolVersion") in runtime["protocolVersions"]
        assert model.pop("storageUri")
        container = runtime["containers"][0] | model
        container["args"] = [
            word.replace("{{.Name}}", service["metadata"]["name"]) for word in container["args"]
        ]
        service["spec"]["predictor"]["containers"] = [container]
    return service


def _component_pod(service, component):
    name, settings = service["metadata"]["name"], service["spec"][component]
    spec = copy.deepcopy({key: value for key, value in settings.items() if key not in KSERVE_FIELDS})
    container = spec["containers"][0]
    if component == "transformer":
        injected = {
            "--model_name": name,
            "--predictor_host": f"{name}-predictor.{NAMESPACE}",
            "--http_port": 8080,
            "--workers": settings.get("containerConcurrency"),
        }
        arguments = container.setdefault("args", [])
        for flag, value in injected.items():
            if value is not None and not any(argument.startswith(flag) for argument in arguments):
                arguments += [flag, str(value)]
    for variable in container.get("env", []):
        if variable["name"] == "STORAGE_URI":
            variable["value"] = "/mnt/models"
    labels = {"serving.kserve.io/inferenceservice": name, "component": component}
    metadata = {
        "labels": service["metadata"]["labels"] | labels,
        "annotations": service["metadata"]["annotations"] | settings.get("annotations", {}),
    }
    return {"metadata": metadata, "spec": spec}


def pod_templates(objects):
    """By role: transformer, predictor, and worker, watch or valkey where the variant has them."""
    service = resolved_service(objects)
    pods = {component: _component_pod(service, component) for component in ("predictor", "transformer")}
    for workload in of_kind(objects, "Deployment") + of_kind(objects, "StatefulSet"):
        template = copy.deepcopy(workload["spec"]["template"])
        for claim in workload["spec"].get("volumeClaimTemplates", []):
            name = claim["metadata"]["name"]
            volume = {"name": name, "persistentVolumeClaim": {"claimName": name}}
            template["spec"].setdefault("volumes", []).append(volume)
        pods[template["spec"]["containers"][0]["name"]] = template
    return pods


def selects(selector, pod):
    return selector.items() <= pod["metadata"]["labels"].items()
