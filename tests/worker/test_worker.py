"""Real workers on a real RabbitMQ. They share one module, since a broker is slow to start."""

import json
import signal
import sqlite3
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import amqp
import pytest

import support.crashing_worker
from blocksight.core.errors import BlocksightError, DeadlineError, ModelError, UnavailableError
from blocksight.core.result import Result
from blocksight.worker import properties
from blocksight.worker.broker_url import BrokerUrl
from blocksight.worker.client import classify_via_broker
from blocksight.worker.tasks.classify import ClassifyPayload, ClassifyTask
from blocksight.worker.tasks.train import TrainTask
from blocksight.worker.worker import Batching, QueueWorker
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_training.simulate import simulate
from blocksight_transformer.pipeline import Pipeline
from support.broker import PASSWORD, rabbitmq
from support.polling import wait_until
from support.services import BLOCKSIGHT, predictor, transformer
from support.workers import CLASSIFY, DEAD, RESULTS, RETRY, Sender, measurement, worker

TRAIN = "blocksight.train"
CAUSE = "x-blocksight-cause"
CRASHING = (sys.executable, "-P", support.crashing_worker.__file__, "worker")


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with rabbitmq(tmp_path_factory.mktemp("rabbitmq")) as running:
        yield running


@pytest.fixture
def sender(broker):
    """On new queues: a purge would miss what the last test's killed worker has yet to give back."""
    with closing(Sender(broker.url)) as connected:
        connected.delete(CLASSIFY, RETRY, RESULTS, DEAD)
        connected.declare(CLASSIFY, RESULTS, DEAD)
        yield connected


def request(loopback, *report_ids):
    return {"measurements": [measurement(name) for name in report_ids or "r"], "loopback": loopback}


def collect(sender, count):
    replies = {}
    wait_until(lambda: sender.collect(replies) == count, f"{count} replies")
    return replies


class SharingAWorker:
    @pytest.fixture
    def sender(self, broker):
        with closing(Sender(broker.url)) as connected:
            connected.purge(RESULTS, DEAD)
            yield connected


class TestOneWorker(SharingAWorker):
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def running(cls, broker, tmp_path_factory):
        with worker(broker.url, tmp_path_factory.mktemp("worker"), command=CRASHING) as started:
            yield started

    def test_it_answers_in_the_results_queue_with_loopback_byte_for_byte(self, sender):
        loopback = rb'{"b": 1.50, "a" : [1e400, 123456789012345678901234567890, "\u00e9"]}'
        row = json.dumps(measurement("one")).encode()
        sender.send(b'{"measurements": [%s], "loopback": %s}' % (row, loopback), correlation_id="c-1")
        message = sender.take()
        assert loopback in message.body
        assert (message.correlation_id, message.delivery_mode) == ("c-1", 2)
        [result] = json.loads(message.body)["results"]
        assert (result["report_id"], result["verdict"], result["mechanism"]) == (
            "one",
            "blocked",
            "tls.reset",
        )
        assert list(result) == list(Result.__struct_fields__)
        assert all(result[name] for name in ("run_id", "extent", "address", "failure"))

    def test_a_client_can_declare_the_queues_after_it(self, sender):
        sender.declare(CLASSIFY, RESULTS, DEAD)
        assert sender.consumers(CLASSIFY) == 1

    def test_a_bad_row_fails_alone(self, sender):
        rows = [measurement(), 7, {}, {"a": float("nan"), "b": "\ud800"}, "{", json.dumps(measurement())]
        sender.send({"measurements": rows})
        reply = sender.reply()
        assert [result["verdict"] for result in reply["results"]] == ["blocked", *["error"] * 4, "blocked"]
        assert reply["loopback"] is None

    def test_no_rows_and_more_than_a_batch_are_answered(self, sender):
        names = [str(number) for number in range(450)]
        sender.send({"measurements": []}, request(1, *names))
        assert sender.reply()["results"] == []
        assert [result["report_id"] for result in sender.reply()["results"]] == names

    def test_it_answers_on_reply_to_with_a_binary_correlation_id(self, sender):
        properties.accept_binary_properties()
        queue = sender.channel.queue_declare(exclusive=True).queue
        extras = {"application_headers": {"a": 1}, "timestamp": 5, "priority": 1, "content_encoding": "utf-8"}
        sender.send(request(1), reply_to=queue, correlation_id=b"\xff\x00\xfe", **extras)
        assert sender.take(queue).correlation_id == b"\xff\x00\xfe"

    def test_it_answers_on_direct_reply_to(self, sender):
        replies = []
        sender.channel.basic_consume("amq.rabbitmq.reply-to", no_ack=True, callback=replies.append)
        sender.send(request(1), reply_to="amq.rabbitmq.reply-to")
        wait_until(lambda: sender.depth(DEAD) == 0 and replies, "the reply")
        assert json.loads(replies[0].body)["loopback"] == 1

    @pytest.mark.parametrize(
        ("body", "cause", "loopback"),
        [(b"", "JSON", None), (b"\xff\xfe", "JSON", None), (b'{"loopback": [3]}', "measurements", [3])],
    )
    def test_a_malformed_message_gets_an_error_and_is_kept(self, sender, body, cause, loopback):
        headers = {"trace": "t", "sent": 2**40}
        sender.send(body, correlation_id="c", application_headers=headers, user_id="tester")
        reply, dead = sender.reply(), sender.take(DEAD)
        assert cause in reply["error"] and reply["loopback"] == loopback
        assert (dead.body or b"", dead.correlation_id, dead.headers[CAUSE]) == (body, "c", reply["error"])
        assert headers.items() <= dead.headers.items()

    def test_a_reply_that_cannot_be_delivered_sends_its_request_to_the_dead_queue(self, sender):
        full = {"x-max-length": 0, "x-overflow": "reject-publish"}
        sender.channel.queue_declare("full", exclusive=True, arguments=full)
        for reply_to, cause in (("nowhere", "does not exist"), ("full", "refused"), (b"\xff", "UTF-8")):
            properties.accept_binary_properties()
            sender.send(request(1), reply_to=reply_to)
            dead = sender.take(DEAD)
            assert cause in dead.headers[CAUSE] and json.loads(dead.body) == request(1)

    def test_a_message_that_makes_the_task_raise_fails_alone(self, sender, running):
        sender.send(request(0), request(1, "raises"), request(2))
        replies = collect(sender, 3)
        assert ["error" in replies[number] for number in range(3)] == [False, True, False]
        assert "KeyError" in sender.take(DEAD).headers[CAUSE]
        assert "private" not in running.logs() + replies[1]["error"]

    def test_a_deleted_results_queue_is_made_again(self, sender, running):
        sender.delete(RESULTS)
        sender.send(request(1))

        def is_made():
            with suppress(amqp.NotFound):
                return sender.depth(RESULTS)

        wait_until(is_made, "a reply in the new queue")
        assert running.metric("queue_reconnects_total") >= 1
        assert sender.reply()["loopback"] == 1

    def test_a_deleted_work_queue_is_made_again(self, sender, running):
        sender.delete(CLASSIFY)
        wait_until(lambda: "the queue was deleted" in running.logs(), "it to notice")
        sender.declare(CLASSIFY)
        sender.send(request(1))
        assert sender.reply()["loopback"] == 1

    def test_health_and_metrics(self, sender, running):
        before = running.metric("verdicts_total", "blocked")
        sender.send(request(1, "a", "b"))
        sender.reply()
        assert running.metric("verdicts_total", "blocked") == before + 2
        assert running.metric("ready") == 1
        assert (running.get("/v2/health/live")[0], running.get("/other")[0]) == (200, 404)

    def test_the_client_gives_what_the_pipeline_gives_in_order(self, broker):
        documents = [json.dumps(measurement(str(number))) for number in range(2000)]
        documents[5:5] = [b"{", b"", b'"text"', b"[1]", memoryview(b"{}"), "[" * 5000]
        expected = Pipeline().classify(documents, OnnxRunner())
        assert list(classify_via_broker(broker.url, iter(documents))) == expected
        assert list(classify_via_broker(broker.url, [])) == []

    def test_classify_prints_the_same_lines_through_the_broker(self, broker):
        examples = Path(__file__).parents[2] / "examples" / "measurements.jsonl"
        here, queued = (
            subprocess.run([BLOCKSIGHT, "classify", examples, *flags], capture_output=True, check=True).stdout
            for flags in (("--history", "none"), ("--broker", broker.url))
        )
        assert queued == here != b""

    def test_the_client_turns_what_the_queue_cannot_take_into_error_rows(self, broker):
        small, large = json.dumps(measurement()), json.dumps(measurement(padding="x" * (16 << 20)))
        results = list(classify_via_broker(broker.url, [small, large, json.dumps(measurement("raises"))]))
        assert [result.verdict for result in results] == ["blocked", "error", "error"]
        assert "16 MiB" in results[1].reason
        assert results[2].report_id == "raises" and "KeyError" in results[2].reason


def test_waiting_messages_are_merged_up_to_the_batch_size(broker, sender, tmp_path):
    with worker(broker.url, tmp_path, "--max_batch_size", 50, "--max_batch_delay_ms", 60_000) as running:
        sender.send(*map(request, range(100)))
        collect(sender, 100)
        assert running.metric("batch_rows_count") == 2


def test_a_message_that_kills_the_worker_is_dead_lettered_and_its_neighbours_are_not(
    broker, sender, tmp_path
):
    sender.send(*(request(number, "dies" if number == 10 else "r") for number in range(30)))
    replies, crashes = {}, []
    with worker(broker.url, tmp_path, command=CRASHING, ready=False) as running:

        def all_answered():
            if running.process.poll() is not None:
                crashes.append(running.process.returncode)
                running.start()
            return sender.collect(replies) == 30

        wait_until(all_answered, "the replies", 240)
        assert json.loads(sender.take(DEAD).body)["loopback"] == 10
    assert crashes == [70] * 5
    assert [number for number, reply in replies.items() if "error" in reply] == [10]
    assert sender.depth(DEAD) == 0


def test_long_work_keeps_its_heartbeats_and_sigterm_lets_it_finish(broker, sender, tmp_path):
    with worker(f"{broker.url}?heartbeat=2", tmp_path, command=CRASHING) as running:
        sender.send(request(1, "dawdles"))
        wait_until(lambda: "dawdling" in running.logs(), "the work to start")
        running.process.send_signal(signal.SIGTERM)
        assert running.process.wait(120) == 0
    assert sender.reply()["loopback"] == 1
    assert sender.depth(CLASSIFY) == 0


def test_work_that_outlasts_the_grace_period_goes_back_to_the_queue(broker, sender, tmp_path):
    with worker(broker.url, tmp_path, "--grace_period_seconds", 0.2, command=CRASHING) as running:
        sender.send(request(1, "hangs"))
        wait_until(lambda: "hanging" in running.logs(), "the work to start")
        running.process.send_signal(signal.SIGTERM)
        assert running.process.wait(120) == 0
    wait_until(lambda: sender.depth(CLASSIFY) == 1, "the message to be back")
    assert sender.depth(RESULTS) == sender.depth(DEAD) == 0


def test_sigterm_in_a_burst_answers_each_message_exactly_once(broker, sender, tmp_path):
    sender.send(*map(request, range(600)))
    with worker(broker.url, tmp_path, "--max_batch_size", 5, ready=False) as running:
        wait_until(lambda: sender.depth(RESULTS), "the first reply")
        running.process.send_signal(signal.SIGTERM)
        assert running.process.wait(120) == 0
    wait_until(lambda: sender.depth(RESULTS) + sender.depth(CLASSIFY) >= 600, "the rest to return")
    assert sender.depth(RESULTS) + sender.depth(CLASSIFY) == 600


def test_a_queue_that_a_client_declared_its_own_way_is_used(broker, sender, tmp_path):
    sender.delete(CLASSIFY)
    sender.channel.queue_declare(CLASSIFY, auto_delete=False, durable=True, arguments={"x-max-priority": 2})
    sender.send(request(1))
    with worker(broker.url, tmp_path):
        assert sender.reply()["loopback"] == 1


class Crash(BaseException):
    """Ends a session with nothing settled, as a kill does, and is far quicker to start again after."""


class ScriptedTask:
    queue, payload_type = CLASSIFY, ClassifyPayload

    def __init__(self, run):
        self.run = run

    def check(self):
        pass


@contextmanager
def working(broker, task, max_rows, delay_seconds=0):
    """A worker in a thread."""
    batching = Batching(max_rows, delay_seconds, prefetch=400)
    running = QueueWorker(BrokerUrl(broker.url), task, batching)

    def run_through_crashes():
        while True:
            with suppress(Crash):
                return running.run()

    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(run_through_crashes)
        try:
            yield running
        finally:
            running.stop()
        ended.result()


def test_more_outages_than_the_brokers_delivery_limit_lose_nothing(broker, sender, monkeypatch):
    monkeypatch.setattr("blocksight.worker.worker._HOLD_SECONDS", 0)
    outages = []

    def run(requests):
        if len(outages) < 30:
            outages.append(len(requests))
            if len(outages) == 4:
                with closing(Sender(broker.url)) as another:
                    another.send(*map(request, range(30, 60)))
            raise UnavailableError("it is ready, and fails all the same")
        return [{} for _ in requests]

    sender.send(*map(request, range(30)))
    with working(broker, ScriptedTask(run), max_rows=10):
        assert not any("error" in reply for reply in collect(sender, 60).values())
    assert sender.depth(DEAD) == 0


def test_more_crashes_than_the_brokers_delivery_limit_lose_nothing(broker, sender):
    crashes = []

    def run(requests):
        if any(int(bytes(each.loopback)) < 9 for each in requests):
            crashes.append(len(requests))
            if len(crashes) == 3:
                with closing(Sender(broker.url)) as another:
                    another.send(*map(request, range(9, 40)))
            raise Crash
        return [{} for _ in requests]

    sender.send(*map(request, range(9)))
    with working(broker, ScriptedTask(run), max_rows=10):
        replies = collect(sender, 40)
    assert {number for number, reply in replies.items() if "error" in reply} == set(range(9))


class FailingRunner:
    """Raises `error` for the calls that `fails` picks, by their number and their rows."""

    def __init__(self, error, fails):
        self._runner = OnnxRunner()
        self.error, self.fails, self.calls, self.failures = error, fails, 0, 0

    def run(self, tensors):
        self.calls += 1
        scores = self._runner.run(tensors)
        if self.fails(self.calls, len(scores.label)):
            self.failures += 1
            raise self.error("scripted")
        return scores


def classifying(broker, runner):
    return working(broker, ClassifyTask(Pipeline(), runner, 200), max_rows=200, delay_seconds=0.1)


@pytest.mark.parametrize("error", [DeadlineError, ModelError])
def test_a_message_that_always_times_out_or_fails_is_given_up_and_the_rest_are_answered(
    broker, sender, error
):
    runner = FailingRunner(error, lambda call, rows: rows >= 100)
    sender.send(*(request(number, *"r" * (100 if number == 3 else 1)) for number in range(20)))
    with classifying(broker, runner):
        replies = collect(sender, 20)
    assert [number for number, reply in replies.items() if "error" in reply] == [3]
    assert json.loads(sender.take(DEAD).body)["loopback"] == 3
    assert runner.failures <= 4  # With its batch, and three times alone.


@pytest.mark.parametrize(
    "fails",
    [lambda call, rows: call < 6, lambda call, rows: call % 2],
    ids=["a hung predictor", "one of two"],
)
def test_time_outs_that_are_the_predictors_fault_dead_letter_nothing(broker, sender, fails):
    sender.send(*map(request, range(5)))
    with classifying(broker, FailingRunner(DeadlineError, fails)):
        assert not any("error" in reply for reply in collect(sender, 5).values())


def test_a_burst_of_acknowledgements_outlasts_the_connection(broker, sender):
    def run(requests):
        running.stop()
        return [{} for _ in requests]

    with working(broker, ScriptedTask(run), max_rows=400, delay_seconds=120) as running:
        sender.send(*map(request, range(400)))
        collect(sender, 400)
    wait_until(lambda: sender.consumers(CLASSIFY) == 0, "the broker to see it go")
    assert sender.depth(CLASSIFY) == 0


def test_no_messages_are_taken_while_the_broker_blocks_publishers(broker, sender, monkeypatch):
    monkeypatch.setattr("blocksight.worker.session._BLOCKED_AFTER_SECONDS", 1)
    taken = []

    def run(requests):
        taken.extend(requests)
        return [{"padding": "x" * (15 << 20)} for _ in requests]  # More than a socket holds.

    sender.send(*map(request, range(2)))
    broker.limit_memory(0)
    with working(broker, ScriptedTask(run), max_rows=1) as running:
        try:
            wait_until(lambda: "blocks publishers" in running.why_not_ready(), "it to say why it waits")
            assert len(taken) == 1
        finally:
            broker.limit_memory(0.6)
        assert not any("error" in reply for reply in collect(sender, 2).values())
        wait_until(lambda: not running.why_not_ready(), "it to be ready")
    assert len(taken) == 2


def test_a_wrong_password_is_reported_and_never_shown(broker, tmp_path):
    url = broker.url.replace(PASSWORD, "wr0ng")
    with worker(url, tmp_path, "--log_level", "debug", ready=False) as running:
        running.wait_unready("ACCESS_REFUSED")
        assert "wr0ng" not in running.logs() + running.get("/v2/health/ready")[1]
    with pytest.raises(UnavailableError, match="ACCESS_REFUSED") as caught:
        list(classify_via_broker(url, []))
    assert "wr0ng" not in str(caught.value)


class TestTraining(SharingAWorker):
    @pytest.fixture(scope="class")
    @classmethod
    def folder(cls, broker, tmp_path_factory):
        root = tmp_path_factory.mktemp("train")
        (folder := root / "allowed").mkdir()
        (root / "outside.jsonl").write_text("{}")
        (folder / "linked").mkdir()
        (folder / "linked" / "rows.jsonl").symlink_to(root / "outside.jsonl")
        (folder / "up").symlink_to(root)
        with worker(f"{broker.url}?heartbeat=2", root, "--task", "train", "--train_dir", folder):
            yield folder

    def test_it_writes_a_model_and_replies_with_its_evaluation(self, sender, folder):
        rows, labels = [], ["report_id,input,censored"]
        for number, simulated in enumerate(simulate(1500, seed=1)):
            rows.append(json.loads(simulated.document) | {"report_id": f"r{number}"})
            labels.append(f"r{number},{rows[-1]['input']},{'yes' if simulated.censored else 'no'}")
        (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        (folder / "labels.csv").write_text("\n".join(labels))
        order = {"paths": ["rows.jsonl"], "labels": "labels.csv", "output": "new/m.onnx", "trees": 10}
        sender.send(order | {"loopback": "job"}, queue=TRAIN)
        reply = sender.reply()
        assert (reply.get("error"), reply["loopback"], reply["output"]) == (None, "job", "new/m.onnx")
        assert reply["evaluation"]["model"]["blocks_found"]["of"] > 0
        assert OnnxRunner(folder / "new").version == reply["model_version"]

    @pytest.mark.parametrize(
        ("order", "cause"),
        [
            ({"paths": ["../outside.jsonl"], "labels": "l.csv"}, "outside"),
            ({"paths": ["up/outside.jsonl"], "labels": "l.csv"}, "outside"),
            ({"paths": ["linked"], "labels": "l.csv"}, "leaves"),
            ({"labels": "../l.csv"}, "outside"),
            ({"output": "up/m.onnx"}, "outside"),
            ({"output": "rows.jsonl"}, ".onnx"),
            ({"paths": ["-"], "labels": "l.csv"}, "does not exist"),
            ({"path": ["rows.jsonl"]}, "unknown field"),
            ({"depth": 99}, "depth"),
            ({"labels": "l.csv"}, "Name the files"),
        ],
    )
    def test_it_refuses_what_lies_outside_its_folder_or_makes_no_sense(self, sender, folder, order, cause):
        sender.send(order, queue=TRAIN)
        assert cause in sender.reply()["error"]
        assert json.loads(sender.take(DEAD).body) == order
        assert not (folder.parent / "m.onnx").exists()

    def test_it_names_the_extra_that_it_needs(self, monkeypatch, tmp_path):
        monkeypatch.setitem(sys.modules, "xgboost", None)
        with pytest.raises(BlocksightError, match="'training' extra"):
            TrainTask(tmp_path)


def test_messages_wait_while_the_predictor_refuses_the_workers_token(broker, sender, tmp_path):
    (tmp_path / "token").write_text("a-long-enough-token")
    with (
        predictor("--token_file", str(tmp_path / "token")) as scorer,
        worker(broker.url, tmp_path, "--predictor_host", scorer.grpc, ready=False) as running,
    ):
        sender.send(request(1))
        wait_until(lambda: running.metric("queue_waits_total") >= 3, "it to back off")
        running.kill()
        flags = ("--predictor_protocol", "v2", "--predictor_token_file", tmp_path / "token")
        with worker(broker.url, tmp_path, "--predictor_host", scorer.http, *flags):
            assert sender.reply()["results"][0]["verdict"] == "blocked"
    assert sender.depth(DEAD) == 0


def rest_verdicts(service, documents):
    tensor = {"name": "measurement", "datatype": "BYTES", "shape": [len(documents)], "data": documents}
    url = f"{service.url}/v2/models/censorship-classifier/infer"
    with urllib.request.urlopen(url, json.dumps({"inputs": [tensor]}).encode(), 120) as response:
        return next(each["data"] for each in json.load(response)["outputs"] if each["name"] == "verdict")


def test_2000_messages_are_answered_through_every_kind_of_outage(broker, sender, tmp_path):
    # On one day, so that no row's features depend on the order in which the others arrive.
    day = {"measurement_start_time": "2024-01-01 10:00:00", "probe_cc": "IT"}
    rows = [json.loads(row.document) | day | {"report_id": str(n)} for n, row in enumerate(simulate(2000, 0))]
    bodies = [{"measurements": [row], "loopback": number} for number, row in enumerate(rows)]
    history = tmp_path / "history.db"
    with ExitStack() as stack:
        scorer = stack.enter_context(predictor())
        flags = ("--predictor_host", scorer.grpc, "--history", history, "--max_batch_size", 20)
        running = stack.enter_context(worker(broker.url, tmp_path, *flags))

        def catch_it_at_work(messages):
            """Leave the worker frozen, with messages unacknowledged."""
            before = sender.depth(RESULTS)
            running.process.send_signal(signal.SIGSTOP)
            sender.send(*messages)
            running.process.send_signal(signal.SIGCONT)
            wait_until(lambda: sender.depth(RESULTS) > before, "replies", interval=0.001)
            running.process.send_signal(signal.SIGSTOP)

        for start in (0, 400):
            catch_it_at_work(bodies[start : start + 400])
            running.kill()
            running.start()
            running.wait_ready()

        catch_it_at_work(bodies[800:1300])
        broker.kill()
        running.process.send_signal(signal.SIGCONT)
        running.wait_unready("broker")
        broker.start()
        running.wait_ready()
        sender = stack.enter_context(closing(Sender(broker.url)))

        catch_it_at_work(bodies[1300:1800])
        scorer.kill()
        running.process.send_signal(signal.SIGCONT)
        sender.send(*bodies[1800:])
        wait_until(lambda: sender.consumers(CLASSIFY) == 0, "the worker to give its messages back")
        running.wait_unready("the predictor is away")
        scorer.start().wait_ready()
        running.wait_ready()
        replies = collect(sender, len(rows))

        with transformer(scorer, "--history", "none") as service:
            expected = rest_verdicts(service, [json.dumps(row) for row in rows])
        assert [replies[number]["results"][0]["verdict"] for number in range(len(rows))] == expected
        assert {"blocked", "ok"} <= set(expected)
        assert sender.depth(DEAD) == 0
        assert PASSWORD not in running.logs()
    with closing(sqlite3.connect(history)) as database:
        assert database.execute("SELECT max(total & 0xffffffff) FROM tallies").fetchone() == (len(rows),)
