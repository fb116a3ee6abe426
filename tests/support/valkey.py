"""A real Valkey on a loopback port."""

import subprocess
import tempfile
from contextlib import contextmanager

import redis

from blocksight.core.ports import free_ports
from support.polling import listens, wait_until
from support.programs import require_program

PASSWORD = "valkey-s3cret"


class Valkey:
    def __init__(self, folder):
        self._program = require_program("valkey-server", "valkey-server")
        self._folder = folder
        (self.port,) = free_ports(1)
        # A loaded machine can hold the server up for longer than the store's own second.
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0?socket_timeout=60&socket_connect_timeout=60"

    def start(self):
        settings = {"bind": "127.0.0.1", "port": self.port, "save": "", "requirepass": PASSWORD}
        arguments = [word for name, value in settings.items() for word in (f"--{name}", str(value))]
        with tempfile.TemporaryFile("a+") as log:
            command = [self._program, *arguments]
            self.process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
            wait_until(lambda: self.process.poll() is not None or listens(self.port), "Valkey to listen")
            log.seek(0)
            assert self.process.poll() is None, log.read()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def client(self):
        return redis.Redis.from_url(self.url)


@contextmanager
def valkey(folder):
    server = Valkey(folder)
    server.start()
    try:
        yield server
    finally:
        server.kill()
