import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from blocksight.planning.fresh import restamp, stamps
from blocksight.planning.processes import ProcessTree
from blocksight_transformer.examination import examine
from support.dated_row import dated_row
from support.polling import listens, wait_until

PLAN = [str(Path(sys.executable).with_name("blocksight")), "plan"]
QUICK = ["--seconds", "0.2", "--p99_ms", "600000"]


def plan(*arguments, env=None):
    return subprocess.run(
        [*PLAN, *map(str, arguments)], capture_output=True, text=True, env={**os.environ, **(env or {})}
    )


def figures(text, label):
    return [float(figure) for figure in re.search(f"^{label} +(.*)$", text, re.MULTILINE)[1].split()]


@pytest.fixture
def sample(tmp_path):
    path = tmp_path / "sample.json"
    path.write_bytes(dated_row())
    return path


def test_plans_both_services_and_leaves_the_users_history_alone(sample, tmp_path):
    env = {"BLOCKSIGHT_HISTORY": str(tmp_path / "live"), "XDG_STATE_HOME": str(tmp_path / "state")}
    done = plan("--rate", 1200, *QUICK, sample, env=env)
    assert done.returncode == 0, done.stderr
    assert re.search(r"transformer +predictor", done.stdout)
    times = figures(done.stdout, "service time, CPU ms a request")
    assert times[0] > times[1] > 0
    for label, rate in (("replicas at the peak", 1200), ("maxReplicas, for twice the peak", 2400)):
        expected = [rate * milliseconds / 1000 / 0.7 for milliseconds in times]
        assert figures(done.stdout, label) == pytest.approx(expected, abs=1.05)
    assert "--max_batch_delay_ms 0" in done.stdout
    assert list(tmp_path.iterdir()) == [sample]


def test_plans_the_predictor_alone_on_simulated_rows():
    done = plan("--rate", 5, "--batch", 1, "--tensors", *QUICK)
    assert done.returncode == 0, done.stderr
    assert figures(done.stdout, "replicas at the peak") == [1]
    assert "simulated rows" in done.stdout


def test_stops_its_servers_when_it_is_terminated(sample):
    with subprocess.Popen([*PLAN, "--rate", "1", "--seconds", "120", sample]) as process:

        def both_listen():
            assert process.poll() is None
            children = psutil.Process(process.pid).children()
            ports = re.findall(r"--http_port (\d+)", " ".join(w for each in children for w in each.cmdline()))
            return len(ports) == 2 and all(listens(int(port)) for port in ports) and children

        try:
            servers = wait_until(both_listen, "the servers")
        finally:
            process.terminate()
    assert not [server for server in servers if server.is_running()]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--rate", "0"], "above 0"),
        (["--rate", "nan"], "above 0"),
        (["--rate", "1", "--utilisation", "70"], "between 0.05 and 0.95"),
        (["--rate", "1", "--history", "redis://127.0.0.1:1"], "takes only 'none'"),
        (["--rate", "1", "absent.jsonl"], "absent.jsonl"),
    ],
)
def test_a_bad_argument_is_named(arguments, cause):
    done = plan(*arguments, env={"COLUMNS": "200"})
    assert done.returncode != 0
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_sample_or_model_that_cannot_be_used_is_named(sample, tmp_path):
    assert "cannot use the model" in plan("--rate", 1, "--model", sample, sample).stderr
    sample.write_bytes(dated_row(padding="x" * 100_000))
    assert "Lower --batch" in plan("--rate", 1, "--batch", 1000, sample).stderr
    sample.write_text('{"test_name": "ndt"}')
    assert "no readable measurement" in plan("--rate", 1, sample).stderr


def test_a_restamped_row_is_new_to_history_and_otherwise_the_same():
    original = dated_row()
    rows = [examine(restamp(original, *stamps(number)), None) for number in range(12)]
    assert len({row.identity for row in rows}) == 12
    days = [row.subject.measurement_start_time[:10] for row in rows]
    assert days == sorted(days)
    assert len(set(days)) == 3
    assert {row.finding for row in rows} == {examine(original, None).finding}


def test_cpu_time_includes_children_both_running_and_ended():
    burn = "import sys, time\nwhile time.process_time() < 0.3: pass\nprint(flush=True)\nsys.stdin.read()"
    parent = (
        "import subprocess, sys\n"
        f"command = [sys.executable, '-c', {burn!r}]\n"
        "subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)\n"
        "subprocess.run(command)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", parent], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as root:
        root.stdout.readline()
        assert 0.55 < ProcessTree(root.pid).cpu_seconds() < 5
