"""A real Prometheus on loopback."""

import json
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager, suppress

import yaml

from blocksight.core.ports import free_ports
from support.polling import wait_until
from support.programs import require_program


class Prometheus:
    def __init__(self, port):
        self._url = f"http://127.0.0.1:{port}"

    def get(self, path, **parameters):
        url = f"{self._url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{parameters}: {error.read().decode()}") from None

    def query(self, expression, **parameters):
        """Each series' value, by its sorted labels."""
        result = self.get("query", query=expression, **parameters)["result"]
        return {tuple(sorted(each["metric"].items())): float(each["value"][1]) for each in result}

    def is_ready(self):
        with suppress(OSError), urllib.request.urlopen(f"{self._url}/-/ready", timeout=60):
            return True


@contextmanager
def prometheus(folder, config):
    program = require_program("prometheus", "prometheus")
    (port,) = free_ports(1)
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=series"]
    log = folder / "prometheus.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [program, *flags, f"--web.listen-address=127.0.0.1:{port}"], cwd=folder, stderr=output
        ) as process,
    ):
        try:
            server = Prometheus(port)
            wait_until(lambda: process.poll() is not None or server.is_ready(), "Prometheus to start")
            assert process.poll() is None, log.read_text()
            yield server
        finally:
            process.kill()
