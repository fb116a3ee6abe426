"""A real RabbitMQ, with its own epmd, files and loopback-only ports."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from blocksight.core.ports import free_ports
from support.polling import listens, wait_until
from support.programs import require_program

PASSWORD = "rabbit-s3cret"


class RabbitMq:
    def __init__(self, folder, settings=""):
        self._program = Path(require_program("rabbitmq-server", "rabbitmq-server"))
        self._epmd_program = require_program("epmd", "rabbitmq-server")
        self._folder = folder = Path(folder)
        self.port, distribution_port, self._epmd_port = free_ports(3)
        self.url = f"amqp://tester:{PASSWORD}@127.0.0.1:{self.port}"
        self.process = self._epmd = None
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "plugins").write_text("[].")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\n"
            f"default_user = tester\ndefault_pass = {PASSWORD}\n"
            f"log.console = true\nlog.file = false\n{settings}"
        )
        self._environment = {
            "PATH": os.pathsep.join([str(self._program.parent), os.environ["PATH"]]),
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": str(self._epmd_port),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_CRASH_DUMP_SECONDS": "0",
            "RABBITMQ_NODENAME": f"test{self.port}@localhost",
            "RABBITMQ_DIST_PORT": str(distribution_port),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "absent"),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
            "RABBITMQ_CTL_ERL_ARGS": "+sbwt none -kernel inet_dist_use_interface {127,0,0,1}",
            # Erlang's schedulers otherwise spin while idle, which starves the other tests.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none",
        }

    def start(self):
        if self._epmd is None:
            self._epmd = subprocess.Popen(
                [self._epmd_program], env=self._environment, stderr=subprocess.DEVNULL
            )
            wait_until(lambda: self._epmd.poll() is not None or listens(self._epmd_port), "epmd to listen")
            assert self._epmd.poll() is None, f"epmd cannot listen on port {self._epmd_port}"
        log = self._folder / "console.log"
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [self._program],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        wait_until(lambda: self.process.poll() is not None or listens(self.port), "RabbitMQ to listen", 240)
        assert self.process.poll() is None, log.read_text()[-3000:]

    def limit_memory(self, share):
        """At 0 the broker raises its memory alarm, and blocks whoever publishes."""
        command = [self._program.with_name("rabbitmqctl"), "set_vm_memory_high_watermark", str(share)]
        done = subprocess.run(command, env=self._environment, cwd=self._folder, capture_output=True)
        assert done.returncode == 0, done.stderr

    def kill(self):
        if self.process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None
            wait_until(lambda: not listens(self.port), "RabbitMQ to end")

    def close(self):
        self.kill()
        if self._epmd is not None:
            self._epmd.kill()
            self._epmd.wait()


@contextmanager
def rabbitmq(folder, settings=""):
    broker = RabbitMq(folder, settings)
    try:
        broker.start()
        yield broker
    finally:
        broker.close()
