"""Starts the real services, each as a process on free loopback ports."""

import http.client
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from blocksight.core.ports import free_ports
from support.gated_predictor import Gate
from support.polling import wait_until

BLOCKSIGHT = str(Path(sys.executable).with_name("blocksight"))
PATIENCE = 90


def is_alive(process):
    """Nothing reaps an orphan in some containers, so a zombie counts as ended."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Service:
    """`command` is a blocksight command's name, or a whole argument list that takes the two port flags."""

    def __init__(self, command, *args, env=None, cwd=None):
        self.http_port, self.grpc_port = free_ports(2)
        self.http = f"127.0.0.1:{self.http_port}"
        self.grpc = f"127.0.0.1:{self.grpc_port}"
        self.url = f"http://{self.http}"
        program = [BLOCKSIGHT, command] if isinstance(command, str) else command
        ports = ["--http_port", self.http_port, "--grpc_port", self.grpc_port]
        self.argv = [str(word) for word in (*program, *ports, *args)]
        self._options = {"env": {**os.environ, **(env or {})}, "cwd": cwd}
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        self.process = None

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self.argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0, **self._options
            )
        return self

    def logs(self):
        return self._log.read_text()

    def request(self, method, path, body=None, headers=None):
        """Return the status, the headers and the body."""
        connection = http.client.HTTPConnection(self.http, timeout=PATIENCE)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.headers, response.read()
        finally:
            connection.close()

    def status(self, path):
        assert self.process.poll() is None, f"exited with {self.process.returncode}:\n{self.logs()}"
        try:
            return self.request("GET", path)[0]
        except OSError:
            return None

    def wait_status(self, path, status):
        wait_until(lambda: self.status(path) == status, f"{status} from {path}", PATIENCE)
        return self

    def wait_live(self):
        return self.wait_status("/v2/health/live", 200)

    def wait_ready(self):
        return self.wait_status("/v2/health/ready", 200)

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.request("GET", "/metrics")[2].decode())
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def wait_metric(self, name, value, **labels):
        wait_until(lambda: self.metric(name, **labels) == value, f"{name} {labels} to be {value}")

    def stop(self, sig=signal.SIGTERM):
        self.process.send_signal(sig)
        return self.process.wait(PATIENCE)

    def kill(self):
        self.stop(signal.SIGKILL)

    def __enter__(self):
        return self.start()

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(self.logs()[-4000:], file=sys.stderr)
        self._folder.cleanup()


@contextmanager
def predictor(*args, env=None, ready=True):
    with Service("predictor", *args, env=env) as service:
        yield service.wait_ready() if ready else service


@contextmanager
def transformer(predictor, *args, protocol="grpc-v2", env=None, ready=True):
    """It keeps no history unless `args` name a store."""
    host = predictor.http if protocol == "v2" else predictor.grpc
    link = ["--predictor_host", host, "--predictor_protocol", protocol, "--history", "none"]
    with Service("transformer", *link, *args, env=env) as service:
        yield service.wait_ready() if ready else service


@contextmanager
def gated_predictor(*args):
    """A predictor with one thread, and a `gate` that holds up its runs."""
    with tempfile.TemporaryDirectory() as folder:
        gate = Gate(folder)
        command, env = gate.command()
        with Service(command, "--threads", 1, *args, env=env) as service:
            service.gate = gate
            yield service.wait_ready()
