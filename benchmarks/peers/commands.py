"""How each peer is started: one worker, no log line a request, no telemetry, loopback only.

A peer whose batching can cost more than it saves serves the model twice: as `plain` and as `batched`.
Triton's waits for nothing, so it is always on.
"""

import json
import os
import shutil
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.load.v2 import ENCODINGS, Encoding
from blocksight.core.ports import LOOPBACK, free_ports
from blocksight.core.schema import FEATURE_INPUTS
from blocksight.planning.servers import Ports

SERVERS = Path(__file__).parent / "servers"


@dataclass(frozen=True)
class Command:
    arguments: list[object]
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Peer:
    title: str
    package: str
    command: Callable[[Path, Path, Ports], Command]
    """From its environment's folder, a scratch folder and its ports."""
    encodings: tuple[Encoding, ...] = ENCODINGS
    models: tuple[str, ...] = ("plain", "batched")
    ready_path: str = "/v2/models/batched/ready"
    speaks_v2: bool = True


def _kserve(environment: Path, scratch: Path, ports: Ports) -> Command:
    quiet = scratch / "logging.json"
    quiet.write_text(json.dumps({"version": 1, "root": {"level": "WARNING"}}))
    flags = ["--http_port", ports.http, "--grpc_port", ports.grpc, "--enable_latency_logging", "false"]
    script = SERVERS / "kserve_server.py"
    return Command([environment / "bin/python", script, *flags, "--log_config_file", quiet])


def _triton(environment: Path, scratch: Path, ports: Ports) -> Command:
    python = sysconfig.get_python_version()
    triton = environment / f"lib/python{python}/site-packages/pytriton/tritonserver"
    shutil.copy(
        triton / f"python_backend_stubs/{python}/triton_python_backend_stub", triton / "backends/python"
    )
    inputs = ", ".join(
        f'{{name: "{spec.name}" data_type: TYPE_{spec.datatype} dims: [1]}}' for spec in FEATURE_INPUTS
    )
    config = f"""backend: "python" max_batch_size: 200 input [{inputs}]
        output [{{name: "label" data_type: TYPE_INT64 dims: [1] reshape: {{shape: []}}}},
                {{name: "probabilities" data_type: TYPE_FP32 dims: [2]}}]
        instance_group [{{kind: KIND_CPU count: 1}}]
        dynamic_batching {{}}"""
    model = scratch / "models/batched"
    (model / "1").mkdir(parents=True)
    (model / "config.pbtxt").write_text(config)
    shutil.copy(SERVERS / "triton_model.py", model / "1/model.py")
    shutil.copy(SERVERS / "scoring.py", model / "1")
    flags = {
        "model-repository": scratch / "models",
        "backend-directory": triton / "backends",
        "http-address": LOOPBACK,
        "grpc-address": LOOPBACK,
        "metrics-address": LOOPBACK,
        "http-port": ports.http,
        "grpc-port": ports.grpc,
        "metrics-port": free_ports(1)[0],
        "allow-gpu-metrics": "false",
        "exit-timeout-secs": 1,
    }
    env = {
        # The backend ignores PYTHONPATH, and finds its packages by the first Python on PATH.
        "PATH": f"{environment / 'bin'}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
    }
    return Command(
        [triton / "bin/tritonserver", *(f"--{flag}={value}" for flag, value in flags.items())], env
    )


def _mlserver(environment: Path, scratch: Path, ports: Ports) -> Command:
    settings = {
        "host": LOOPBACK,
        "http_port": ports.http,
        "grpc_port": ports.grpc,
        "metrics_port": free_ports(1)[0],
        "metrics_dir": str(scratch / "metrics"),
        "environments_dir": str(scratch / "environments"),
        "debug": False,
        # On one core its worker pool only adds a hop.
        "parallel_workers": 0,
    }
    (scratch / "settings.json").write_text(json.dumps(settings))
    # Its batch size counts requests: 16 is what the callers can have waiting.
    for model, batching in (("plain", {}), ("batched", {"max_batch_size": 16, "max_batch_time": 0.005})):
        (scratch / model).mkdir()
        model_settings = {"name": model, "implementation": "mlserver_model.Runtime", **batching}
        (scratch / model / "model-settings.json").write_text(json.dumps(model_settings))
    return Command([environment / "bin/mlserver", "start", scratch])


def _bentoml(environment: Path, scratch: Path, ports: Ports) -> Command:
    flags = ["--host", LOOPBACK, "--port", ports.http, "--working-dir", SERVERS]
    env = {"BENTOML_DO_NOT_TRACK": "true", "BENTOML_HOME": str(scratch / "bentoml")}
    return Command([environment / "bin/bentoml", "serve", "bentoml_service:Classifier", *flags], env)


def _ray(environment: Path, scratch: Path, ports: Ports) -> Command:
    # Without this file in its home, Ray asks the clouds' metadata addresses even with usage stats off.
    (scratch / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    env = {
        "RAY_USAGE_STATS_ENABLED": "0",
        # On every system, this is what keeps a one-node cluster on loopback.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # Its fastest documented mode, in which callers reach the replica without the proxy.
        "RAY_SERVE_THROUGHPUT_OPTIMIZED": "1",
    }
    for protocol, port in (("HTTP", ports.http), ("GRPC", ports.grpc)):
        env[f"RAY_SERVE_DIRECT_INGRESS_MIN_{protocol}_PORT"] = str(port)
        env[f"RAY_SERVE_DIRECT_INGRESS_MAX_{protocol}_PORT"] = str(port + 1)
    return Command([environment / "bin/python", SERVERS / "ray_server.py", *free_ports(2)], env)


# The closest rival comes first, so that it is measured right after the predictor.
PEERS = {
    "triton": Peer("Triton", "nvidia-pytriton", _triton, models=("batched",)),
    "kserve": Peer(
        "textbook KServe", "kserve", _kserve, models=("plain",), ready_path="/v2/models/plain/ready"
    ),
    "mlserver": Peer("MLServer", "mlserver", _mlserver, ("JSON", "gRPC")),
    "bentoml": Peer("BentoML", "bentoml", _bentoml, ("JSON",), ready_path="/readyz", speaks_v2=False),
    "ray": Peer("Ray Serve", "ray", _ray),
}
