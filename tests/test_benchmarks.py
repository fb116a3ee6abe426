"""The benchmark's own parts: that they count and check truly. Nothing here judges speed."""

import dataclasses
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

if sys.platform != "linux":
    pytest.skip("the benchmark needs Linux", allow_module_level=True)

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))

from benchmarks import page, run  # noqa: E402
from benchmarks.forest import RuntimeAlone, batches_of, write_forest  # noqa: E402
from benchmarks.load import drive, v2, workload  # noqa: E402
from blocksight.core.schema import to_tensors  # noqa: E402
from blocksight.planning.servers import predictor_flags, service  # noqa: E402
from blocksight_predictor.onnx_runner import BUNDLED_MODEL  # noqa: E402
from support.dated_row import dated_row  # noqa: E402


@pytest.fixture(scope="module")
def predictor():
    with service("predictor") as server:
        yield server


@pytest.mark.parametrize("encoding", v2.ENCODINGS)
def test_answers_are_decoded_and_a_wrong_one_is_caught(predictor, encoding):
    batches = batches_of(50)
    load = workload.tensor_workload(predictor.ports, encoding, batches)
    outputs = v2.decode(encoding, load.ask(load.next_request()))
    alone = RuntimeAlone(BUNDLED_MODEL)
    alone.check(batches[0], outputs["label"], outputs["probabilities"])
    with pytest.raises(RuntimeError, match="differs"):
        alone.check(batches[1], outputs["label"], outputs["probabilities"])


@pytest.mark.parametrize("encoding", v2.ENCODINGS)
def test_an_error_is_never_counted_as_an_answer(predictor, encoding):
    request = v2.encode(encoding, to_tensors(batches_of(1)[0]), model="absent")
    load = workload.Workload(predictor.ports, encoding, 1, lambda: request)
    with pytest.raises(RuntimeError, match=r"^0 of \d+ requests were answered"):
        drive.closed_loop(load, [predictor], callers=2, seconds=0.05)


def test_open_loop_latency_counts_the_time_that_a_request_was_late(predictor):
    load = workload.tensor_workload(predictor.ports, "gRPC", batches_of(1))
    stalls = iter([0.5])

    def stalling_once():
        time.sleep(next(stalls, 0))
        return load.next_request()

    late = dataclasses.replace(load, next_request=stalling_once)
    sample = drive.open_loop(late, [predictor], rate=100, seconds=0.1, callers=1).all_answered()
    assert min(sample.latencies) > 0.4


@pytest.mark.parametrize("encoding", ["binary", "gRPC"])
def test_large_requests_arrive_whole_and_fill_history(predictor, encoding, tmp_path):
    row = dated_row(padding="x" * 500_000)
    with service("transformer", *predictor_flags(predictor), "--history", tmp_path / "history") as server:
        load = workload.FreshRequests(encoding, [[row] * 20]).to(server.ports)
        sent = set()
        for _ in range(5):
            request = load.next_request()
            sent.add(hash(bytes(request.body)))
            assert set(v2.decode(encoding, load.ask(request))["verdict"]) == {b"blocked"}
        assert len(sent) == 5
        last = workload.restamp(row, b"new", time.strftime("%Y-%m-%d", time.gmtime()).encode())
        reply = load.ask(workload.measurement_request(encoding, [last], ["features"]))
        assert v2.decode(encoding, reply)["features"][9] == 1


def test_the_forest_has_300_trees_that_fill_most_of_depth_6(tmp_path):
    write_forest(tmp_path / "forest.onnx")
    graph = onnx.load(tmp_path / "forest.onnx").graph
    (trees,) = [each.ints for node in graph.node for each in node.attribute if each.name == "nodes_treeids"]
    nodes = np.bincount(trees)
    assert len(nodes) == 300
    assert 63 < nodes.mean() < nodes.max() <= 127


def test_rows_are_dealt_into_batches_of_equal_weight():
    rows = [bytes(int(size)) for size in np.random.default_rng(0).lognormal(6, 1, 850)]
    batches = workload.deal(rows, 200)
    assert [len(batch) for batch in batches] == [200] * 4
    weights = [sum(map(len, batch)) for batch in batches]
    assert max(weights) < 1.02 * min(weights)


def test_a_section_run_alone_keeps_the_rest_of_the_page():
    text = (ROOT / "docs" / "performance.md").read_text()
    text = page.with_targets(text, [run.Target("one", "1", "old", True), run.Target("two", "2", "3", False)])
    text = page.with_targets(text, [run.Target("one", "1", "new", True)])
    assert "| one | 1 | new | met |\n| two | 2 | 3 | **missed** |" in text
    assert text.startswith("# Performance") and "<!-- /targets -->\n\n" in text


def test_a_failing_section_does_not_stop_the_next(tmp_path, monkeypatch):
    monkeypatch.setenv("BLOCKSIGHT_TEST_DATA", str(tmp_path))
    flags = ["--rounds", "1", "--seconds", "0.05", "--model", BUNDLED_MODEL, "--output", tmp_path]
    command = [sys.executable, "-m", "benchmarks", "transformer", "sizes", *flags]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert "set BLOCKSIGHT_TEST_DATA" in done.stderr
    assert done.stderr.endswith("Not measured in full: transformer\n")
    assert "\n| 200 | " in (tmp_path / "sizes.md").read_text()
