"""Builds an image and runs it as a cluster would: its own user, no capabilities, a read-only root."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Protocol
from uuid import uuid4


@dataclass(frozen=True)
class Launch:
    image: str
    arguments: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    mounts: Mapping[str, Path] = field(default_factory=dict)
    entrypoint: str | None = None


class Engine(Protocol):
    def build_command(self) -> list[str]: ...

    def prepare(self, launch: Launch) -> AbstractContextManager[list[str]]:
        """Yield a command that runs the image in the foreground, and passes SIGTERM on to it."""


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@contextmanager
def running(command: Sequence[str], log: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


class Docker:
    """Docker, or podman, which takes the same arguments.

    Containers that run at the same time share the first one's network, as in a pod.
    """

    def __init__(self, program: str, ports: Sequence[int]) -> None:
        self._program = program
        self._ports = ports
        self._names: list[str] = []

    def build_command(self) -> list[str]:
        return [self._program, "build"]

    @contextmanager
    def prepare(self, launch: Launch) -> Iterator[list[str]]:
        name = f"blocksight-check-{uuid4().hex[:12]}"
        command = [self._program, "run", f"--name={name}", "--pull=never", "--read-only", "--cap-drop=ALL"]
        if self._program == "podman":
            command.append("--read-only-tmpfs=false")
        if self._names:
            command.append(f"--network=container:{self._names[0]}")
        else:
            command += [f"--publish=127.0.0.1:{port}:{port}" for port in self._ports]
        command += [f"--env={key}={value}" for key, value in launch.environment.items()]
        command += [f"--volume={source}:{target}:ro,z" for target, source in launch.mounts.items()]
        if launch.entrypoint:
            command.append(f"--entrypoint={launch.entrypoint}")
        self._names.append(name)
        try:
            yield [*command, launch.image, *launch.arguments]
        finally:
            self._names.remove(name)
            subprocess.run([self._program, "rm", "--force", "--volumes", name], capture_output=True)


class Buildah:
    """Runs images by chroot, which needs no container runtime and gives a read-only root and SIGTERM."""

    def build_command(self) -> list[str]:
        return ["buildah", "build", "--layers", "--isolation=chroot"]

    @contextmanager
    def prepare(self, launch: Launch) -> Iterator[list[str]]:
        if os.geteuid() != 0:
            raise SystemExit("Only root can mount an image: run this again under `buildah unshare`.")
        config = json.loads(output_of("buildah", "inspect", "--type=image", launch.image))["OCIv1"]["config"]
        container = output_of("buildah", "from", "--pull-never", launch.image)
        try:
            root = output_of("buildah", "mount", container)
            steps = [["mount", "--bind", root, root]]
            steps += [["mount", "--rbind", folder, root + folder] for folder in ("/dev", "/proc", "/sys")]
            steps += [["mount", "-t", "tmpfs", "tmpfs", root + path] for path in config.get("Volumes", ())]
            for target, source in launch.mounts.items():
                steps += [["mkdir", "-p", root + target], ["mount", "--bind", str(source), root + target]]
            steps.append(["mount", "-o", "remount,bind,ro", root])

            # The image shares this machine's network, so it must listen on loopback alone.
            environment = {"BLOCKSIGHT_HOST": "127.0.0.1", **launch.environment}
            variables = [*config["Env"], *(f"{key}={value}" for key, value in environment.items())]
            entrypoint = [launch.entrypoint] if launch.entrypoint else config["Entrypoint"]
            chroot = ["chroot", f"--userspec={config.get('User', '0:0')}", "--groups=", root]
            steps.append(["exec", *chroot, "env", "-i", *variables, *entrypoint, *launch.arguments])
            yield ["unshare", "--mount", "sh", "-c", " && ".join(map(shlex.join, steps))]
        finally:
            output_of("buildah", "rm", container)
