"""Real worker processes, and a client of the queue contract that shares no code with them."""

import json
import os
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress

import amqp
import kombu

from blocksight.core.ports import free_ports
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support.polling import wait_until

CLASSIFY, RESULTS, DEAD = "blocksight.classify", "blocksight.results", "blocksight.dead"
RETRY = f"{CLASSIFY}.retry"
WORKER = (sys.executable, "-c", "from blocksight.cli.main import main; main()", "worker")


def measurement(report_id="r", **fields):
    return json.loads(EXAMPLE_MEASUREMENT) | {"report_id": report_id} | fields


class Worker:
    def __init__(self, url, folder, *arguments, command=WORKER):
        (self.port,) = free_ports(1)
        self._command = [*command, "--http_port", str(self.port), *map(str, arguments)]
        self._environment = os.environ | {"BLOCKSIGHT_BROKER": url, "BLOCKSIGHT_HISTORY": "none"}
        self._log = folder / f"worker-{self.port}.log"

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, env=self._environment, stdout=log, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def logs(self):
        return self._log.read_text()

    def get(self, path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            assert self.process.poll() is None, self.logs()
            return None, ""

    def wait_ready(self):
        wait_until(lambda: self.get("/v2/health/ready")[0] == 200, "the worker to be ready")

    def wait_unready(self, cause):
        wait_until(lambda: cause in self.get("/v2/health/ready")[1], f"the worker to say {cause!r}")

    def metric(self, name, label=""):
        lines = self.get("/metrics")[1].splitlines()
        series = [line for line in lines if line.startswith(f"blocksight_{name}{{") and label in line]
        return sum(float(line.split()[-1]) for line in series)


@contextmanager
def worker(url, folder, *arguments, ready=True, **keywords):
    running = Worker(url, folder, *arguments, **keywords)
    running.start()
    try:
        if ready:
            running.wait_ready()
        yield running
    except BaseException:
        print(running.logs()[-4000:], file=sys.stderr)
        raise
    finally:
        running.kill()


class Sender:
    """Publishes through the default exchange with no content type, as an outside client may."""

    def __init__(self, url):
        # py-amqp's own limits, of five seconds to connect and one to send, are too short for a busy broker.
        patient = {socket.TCP_USER_TIMEOUT: 0} if hasattr(socket, "TCP_USER_TIMEOUT") else {}
        options = {"socket_settings": patient}
        self._connection = kombu.Connection(url, connect_timeout=120, transport_options=options)
        self.channel = self._connection.channel()
        self._unconfirmed = set()
        self._sent = 0
        self.channel.events["basic_ack"].add(self._on_confirm)
        self.channel.confirm_select()

    def _on_confirm(self, tag, many):
        self._unconfirmed = {
            other for other in self._unconfirmed if other > tag or (other < tag and not many)
        }

    def send(self, *bodies, queue=CLASSIFY, **properties):
        for body in bodies:
            self._sent += 1
            self._unconfirmed.add(self._sent)
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.channel.basic_publish(amqp.Message(data, delivery_mode=2, **properties), routing_key=queue)
        while self._unconfirmed:
            self._connection.drain_events(timeout=120)

    def take(self, queue=RESULTS):
        return wait_until(lambda: self.channel.basic_get(queue, no_ack=True), f"a message in {queue}")

    def reply(self, queue=RESULTS):
        return json.loads(self.take(queue).body)

    def collect(self, replies, queue=RESULTS):
        """Add what is in the queue to `replies`, by loopback, and return how many there are then."""
        while message := self.channel.basic_get(queue, no_ack=True):
            reply = json.loads(message.body)
            replies[reply["loopback"]] = reply
        return len(replies)

    def depth(self, queue):
        return self.channel.queue_declare(queue, passive=True).message_count

    def consumers(self, queue):
        return self.channel.queue_declare(queue, passive=True).consumer_count

    def declare(self, *queues):
        for queue in queues:
            self.channel.queue_declare(
                queue, durable=True, auto_delete=False, arguments={"x-queue-type": "quorum"}
            )

    def delete(self, *queues):
        for queue in queues:
            self.channel.queue_delete(queue)

    def purge(self, *queues):
        for queue in queues:
            self.channel.queue_purge(queue)

    def close(self):
        with suppress(OSError, amqp.AMQPError):
            self._connection.release()
