"""Runs a variant's pods as local processes, with the arguments and environment that a cluster gives them.

Only what a cluster supplies is replaced: ports move to free ones on loopback, mounted paths to a
temporary folder, and a host name to the port that its Service leads to. A name that no Service has fails.
"""

import importlib
import json
import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from unittest import mock
from urllib.parse import urlsplit

import grpc
import typer
from grpc_health.v1 import health_pb2, health_pb2_grpc

from blocksight.core.ports import free_ports
from support.manifests import NAMESPACE, ROOT, inference_service, is_knative, of_kind, pod_templates, selects
from support.polling import listens, wait_until
from support.programs import require_program
from support.services import BLOCKSIGHT, Service


def image_defaults(image):
    """The entry point and variables that the image's Dockerfile sets in its last stage."""
    name = re.fullmatch(r"blocksight-(\w+):.*", image)[1]
    stage = (ROOT / f"Dockerfile.{name}").read_text().rpartition("\nFROM ")[2].replace("\\\n", "")
    words = [word for line in re.findall(r"^ENV (.*)", stage, re.M) for word in shlex.split(line)]
    variables = dict(word.split("=", 1) for word in words if not word.startswith("PATH="))
    return json.loads(re.search(r"^ENTRYPOINT (.*)", stage, re.M)[1]), variables


def expand(text, variables):
    return re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], text)


def parse_settings(command, arguments, variables):
    app = importlib.import_module(f"blocksight.cli.{command}").app
    with mock.patch.dict(os.environ, variables):
        return typer.main.get_command(app).make_context(command, list(arguments)).params


class Cluster(ExitStack):
    def __init__(self, objects, folder, secrets=None):
        """`secrets` holds the keys of each Secret and ConfigMap, by its name."""
        super().__init__()
        self.objects, self.pods = objects, pod_templates(objects)
        self._folder, self._secrets = folder, secrets or {}
        self._local_ports = {}
        self.settings = {}

    def container(self, role):
        (container,) = self.pods[role]["spec"]["containers"]
        return container

    def local_path(self, role, path):
        return self._folder / role / path.lstrip("/")

    def address(self, role, port):
        assert (role, port) in self._local_ports, f"nothing listens on the {role}'s port {port}"
        return f"127.0.0.1:{self._local_ports[role, port]}"

    def resolve(self, address):
        routes = {}
        service = inference_service(self.objects)
        for role in ("transformer", "predictor"):
            name = f"{service['metadata']['name']}-{role}"
            first, *others = (port["containerPort"] for port in self.container(role)["ports"])
            for host in [f"{name}.{NAMESPACE}"] + ([] if is_knative(service) else [name]):
                routes |= {f"{host}:80": (role, first)} | {f"{host}:{port}": (role, port) for port in others}
        for item in of_kind(self.objects, "Service"):
            (role,) = (role for role, pod in self.pods.items() if selects(item["spec"]["selector"], pod))
            for port in item["spec"]["ports"]:
                routes[f"{item['metadata']['name']}:{port['port']}"] = (
                    role,
                    port.get("targetPort", port["port"]),
                )
        return self.address(*routes[address if ":" in address else f"{address}:80"])

    def _variables(self, role):
        variables = {}
        for entry in self.container(role).get("env", []):
            source = entry.get("valueFrom", {})
            if secret := source.get("secretKeyRef"):
                variables[entry["name"]] = self._secrets[secret["name"]][secret["key"]]
            elif field := source.get("fieldRef"):
                variables[entry["name"]] = {"metadata.namespace": NAMESPACE}[field["fieldPath"]]
            else:
                variables[entry["name"]] = expand(entry["value"], variables)
        return variables

    def _mount_volumes(self, role):
        volumes = {volume["name"]: volume for volume in self.pods[role]["spec"].get("volumes", [])}
        for mount in self.container(role).get("volumeMounts", []):
            folder, volume = self.local_path(role, mount["mountPath"]), volumes[mount["name"]]
            folder.mkdir(parents=True, exist_ok=True)
            if source := volume.get("secret", {}).get("secretName") or volume.get("configMap", {}).get(
                "name"
            ):
                for key, text in self._secrets[source].items():
                    (folder / key).write_text(text)

    def start_all(self, roles=("predictor", "transformer")):
        if "valkey" in self.pods:
            self.start_valkey()
        processes = {role: self.start(role) for role in roles}
        for role, process in processes.items():
            self.wait_for_probes(role, process)
            assert "blocksight_ready" in self.scrape(role, process)
        return processes

    def start(self, role):
        self._mount_volumes(role)
        container = self.container(role)
        entry_point, variables = image_defaults(container["image"])
        variables |= self._variables(role)
        _, command, *arguments = [*container.get("command", entry_point), *container.get("args", [])]
        arguments = [expand(argument, variables) for argument in arguments]
        settings = parse_settings(command, arguments, variables)
        assert settings["host"] == "0.0.0.0", "probes and Services reach a pod from outside"

        self.settings[role] = settings

        # Of a flag given twice, the last counts.
        arguments.append("--host=127.0.0.1")
        if host := settings.get("predictor_host"):
            arguments.append(f"--predictor_host={self.resolve(host)}")
        if "://" in (history := settings.get("history", "")):
            host = urlsplit(history).netloc.rpartition("@")[2]
            arguments.append(f"--history={history.replace(host, self.resolve(host))}")
        arguments = [argument.replace("=/", f"={self.local_path(role, '/')}/", 1) for argument in arguments]
        for name, value in variables.items():
            if value.startswith("/"):
                variables[name] = str(self.local_path(role, value))

        process = Service([BLOCKSIGHT, command, *arguments], env=variables)
        self._local_ports[role, settings["http_port"]] = process.http_port
        if "grpc_port" in settings:
            self._local_ports[role, settings["grpc_port"]] = process.grpc_port
        else:
            del process.argv[-2:]
        return self.enter_context(process)

    def start_valkey(self):
        self._mount_volumes("valkey")
        container, variables = self.container("valkey"), self._variables("valkey")
        arguments = [expand(argument, variables) for argument in container["args"]]
        arguments = [str(self.local_path("valkey", a)) if a.startswith("/") else a for a in arguments]
        (port,) = free_ports(1)
        program = require_program(*container["command"], "valkey-server")
        command = [program, *arguments, "--bind", "127.0.0.1", "--port", str(port)]
        process = self.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        self.callback(process.kill)
        wait_until(lambda: process.poll() is not None or listens(port), "Valkey to listen")
        assert process.poll() is None, "Valkey refused the manifest's arguments"
        self._local_ports["valkey", 6379] = port
        return process

    def passes(self, role, process, probe_name):
        probe = self.container(role)[probe_name]
        if http := probe.get("httpGet"):
            assert self.address(role, http["port"]) == process.http
            return process.status(http["path"]) == 200
        with grpc.insecure_channel(self.address(role, probe["grpc"]["port"])) as channel:
            request = health_pb2.HealthCheckRequest(service=probe["grpc"].get("service", ""))
            reply = health_pb2_grpc.HealthStub(channel).Check(request, timeout=60, wait_for_ready=True)
        return reply.status == reply.SERVING

    def wait_for_probes(self, role, process):
        process.wait_ready()
        for probe in ("readinessProbe", "livenessProbe"):
            wait_until(lambda probe=probe: self.passes(role, process, probe), f"the {role}'s {probe}")

    def scrape(self, role, process):
        annotations = self.pods[role]["metadata"]["annotations"]
        assert annotations["prometheus.io/scrape"] == "true"
        assert self.address(role, int(annotations["prometheus.io/port"])) == process.http
        return process.request("GET", annotations["prometheus.io/path"])[2].decode()
