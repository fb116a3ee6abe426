import csv
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import msgspec
import pyarrow.parquet
import pytest

import blocksight
from blocksight.bulk import local
from blocksight.bulk.events import RunStats
from blocksight.bulk.run import classify_sources
from blocksight.core.files.sources import find_sources
from blocksight.core.selection import Selection
from blocksight_training.simulate import simulate
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support.commands import BLOCKSIGHT, on_terminal, parse, run
from support.packing import json_lines, postcan
from support.polling import wait_until
from support.pools import pool_workers
from support.services import is_alive

BLOCKED = json.loads(EXAMPLE_MEASUREMENT)
PADDED = BLOCKED | {"padding": "x" * 500_000}


@pytest.fixture(scope="module")
def documents():
    return [row.document for row in simulate(2500, seed=5)]


@pytest.fixture(scope="module")
def sample(documents, tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "sample.jsonl"
    path.write_bytes(b"\n".join(documents[::10]))
    return path


def test_every_row_gets_its_line_in_order():
    rows = json_lines([BLOCKED, {}, {"test_name": "ndt"}]) + b"\nnot json\n" + json_lines([BLOCKED])
    output, summary = run("classify", "-", stdin=rows)
    lines = parse(output)
    assert [line["verdict"] for line in lines] == ["blocked", "error", "error", "error", "blocked"]
    assert lines[0]["mechanism"] == "tls.reset" and lines[0]["format_version"] == 1
    assert "5 rows" in summary and "1 row of other OONI tests" in summary and "2 unreadable rows" in summary
    assert "standard input: line 5" in summary


def test_a_cut_file_is_named_and_the_run_goes_on(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(json_lines([BLOCKED] * 3 + [PADDED]))[:-6])
    (tmp_path / "b.tar.gz").write_bytes(postcan([BLOCKED]))
    output, summary = run("classify", tmp_path, status=1)
    assert [line["measurement_uid"] for line in parse(output)] == [None, None, None, "uid-0"]
    assert "a.jsonl.gz: after line 3: the compressed data is cut short" in summary


def test_real_data_and_scenarios_all_get_a_verdict(shared_data):
    lines = parse(run("classify", shared_data / "real", shared_data / "scenarios")[0])
    assert len(lines) == 1725 + 35
    assert "error" not in {line["verdict"] for line in lines}


def test_results_do_not_depend_on_cores_or_files(documents, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_BYTES_WORTH_A_POOL", 0)
    shuffled = documents[1::2] + documents[::2]  # Out of time order, where history is most sensitive.
    (tmp_path / "parts").mkdir()
    (tmp_path / "whole").write_bytes(b"\n".join(shuffled))
    for start in range(0, len(shuffled), 333):
        (tmp_path / "parts" / f"{start:05}").write_bytes(b"\n".join(shuffled[start : start + 333]))
    expected = blocksight.classify(shuffled)
    assert expected != blocksight.classify(shuffled, history="none")
    for name, jobs in (("whole", 1), ("whole", 3), ("parts", 2)):
        assert list(blocksight.classify_paths(tmp_path / name, jobs=jobs)) == expected


def test_workers_use_the_fingerprints_that_the_run_started_with(shared_data, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_BYTES_WORTH_A_POOL", 0)
    folder = shutil.copytree(shared_data / "fingerprints", tmp_path / "prints", copy_function=shutil.copyfile)
    paths = [shared_data / "censoring" / "measurements.jsonl.gz"] * 6
    alone = list(blocksight.classify_paths(paths, fingerprints=folder, jobs=1, history="none"))
    with closing(local.LocalEngine(None, folder, "none", 3)) as engine:
        shutil.rmtree(folder)
        assert list(classify_sources(find_sources(paths), engine, Selection(), RunStats())) == alone
    assert any(result.fingerprint for result in alone)


def test_filters_select_rows_and_change_no_verdict(sample):
    everything = parse(run("classify", sample)[0])
    chosen = everything[100]
    flags = [
        "--country",
        chosen["probe_cc"].lower(),
        "--asn",
        f"1,{chosen['probe_asn'][2:]}",
        "--domain",
        "Example",
    ]
    output, summary = run("classify", sample, *flags, "--since", "2024-03-10", "--until", "2024-04-10")
    assert chosen in parse(output)
    assert parse(output) == [
        line
        for line in everything
        if line["probe_asn"] == chosen["probe_asn"]
        and line["domain"].endswith(".example")
        and "2024-03-10" <= line["measurement_start_time"] < "2024-04-10"
    ]
    assert "selected of 250 rows" in summary


def test_apps_are_selected_by_name_or_test():
    apps = [{"test_name": name, "test_keys": {}} for name in ("telegram", "signal", "facebook_messenger")]
    rows = json_lines([BLOCKED, *apps])
    by_name = run("classify", "-", "--domain", "TELEGRAM,facebook messenger", stdin=rows)[0]
    assert [line["domain"] for line in parse(by_name)] == ["Telegram", "Facebook Messenger"]
    assert run("classify", "-", "--test", "telegram", "--test", "facebookmessenger", stdin=rows)[0] == by_name


def test_the_three_formats_hold_the_same_rows(sample, tmp_path):
    for name in ("r.jsonl", "r.csv", "r.parquet"):
        assert run("classify", sample, "-o", tmp_path / name)[0] == ""
    lines = parse((tmp_path / "r.jsonl").read_text())
    assert lines == msgspec.to_builtins(list(blocksight.classify_paths(sample)))
    assert pyarrow.parquet.read_table(tmp_path / "r.parquet").to_pylist() == lines
    with (tmp_path / "r.csv").open(newline="") as stream:
        as_text = [
            {name: "" if value is None else str(value) for name, value in line.items()} for line in lines
        ]
        assert list(csv.DictReader(stream)) == as_text
    assert len(os.listdir(tmp_path)) == 3


def test_earlier_results_are_neither_input_nor_lost_to_a_typo(tmp_path):
    (tmp_path / "rows.jsonl").write_bytes(json_lines([BLOCKED]))
    (tmp_path / "out.jsonl").write_bytes(b"{}\n")
    run("classify", tmp_path, "-o", tmp_path / "out.jsonl")
    assert "No such file" in run("classify", tmp_path / "typo", "-o", tmp_path / "out.jsonl", status=1)[1]
    assert "both an input" in run("classify", "out.jsonl", "-o", "out.jsonl", cwd=tmp_path, status=1)[1]
    assert [line["verdict"] for line in parse((tmp_path / "out.jsonl").read_text())] == ["blocked"]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.jsonl"
    path.write_bytes(json_lines([PADDED] * 20))
    return path


@pytest.fixture
def busy_run(large, tmp_path):
    """A run in a process group of its own, as on a terminal, and its workers, which are still starting."""
    (tmp_path / "out.csv").write_text("old")
    command = [BLOCKSIGHT, "classify", *[large] * 9, "-", "-o", tmp_path / "out.csv", "--jobs", "3"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, process_group=0) as process:
        try:
            wait_until(lambda: len(pool_workers(process.pid)) == 2, "the workers to start")
            yield process, pool_workers(process.pid)
        finally:
            process.kill()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_the_old_output_and_no_worker(busy_run, tmp_path, signal_number):
    process, workers = busy_run
    os.killpg(process.pid, signal_number)
    process.stdin.close()  # Python misses a signal that comes just before a read, until the read ends.
    assert process.wait() != 0
    wait_until(lambda: not any(map(is_alive, workers)), "the workers to end")
    assert process.stderr.read() == b"" and (tmp_path / "out.csv").read_text() == "old"
    assert signal_number == signal.SIGKILL or os.listdir(tmp_path) == ["out.csv"]


def test_a_run_survives_dead_workers(busy_run, tmp_path):
    process, workers = busy_run
    for worker in workers:
        worker.kill()
    _, errors = process.communicate(json_lines([PADDED] * 4))
    assert process.returncode == 0 and b"Traceback" not in errors
    rows = len((tmp_path / "out.csv").read_text().splitlines()) - 1
    assert rows == 9 * 20 + 4


@pytest.mark.parametrize("flags", [[], ["--explain"]])
def test_a_reader_that_leaves_early_is_no_failure_and_hides_no_damage(sample, tmp_path, flags):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        whole, damaged = (
            subprocess.run([BLOCKSIGHT, "classify", *paths, *flags], stdout=closed, stderr=subprocess.PIPE)
            for paths in ([sample], [tmp_path / "typo", sample])
        )
    assert (whole.returncode, whole.stderr) == (0, b"")
    assert damaged.returncode == 1 and damaged.stderr.endswith(b"typo: No such file or directory\n")


def test_a_full_disk_behind_standard_output_is_named(sample):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([BLOCKSIGHT, "classify", sample], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert done.stderr == b"blocksight: cannot write to standard output: No space left on device\n"


def test_a_narrow_terminal_breaks_no_word(tmp_path):
    (tmp_path / "row.json").write_text(json.dumps(BLOCKED))
    [result] = blocksight.classify(BLOCKED)
    shown = on_terminal("classify", tmp_path / "row.json", columns=45)
    assert all(word in shown for word in (result.input, result.mechanism, *result.reason.split()))


@pytest.mark.parametrize("flags", [[], ["--explain"]])
def test_a_terminal_shows_measurements_text_as_text(tmp_path, flags):
    hostile = BLOCKED | {"input": "https://news.example/\x1b]0;x\x07[blink]\u202e", "probe_asn": "[/]"}
    (tmp_path / "row.json").write_text(json.dumps(hostile))
    shown = on_terminal("classify", tmp_path / "row.json", *flags)
    assert r"\x1b]0;x\x07[blink]\u202e" in shown and "[/]" in shown and "tls.reset" in shown
    assert "\x1b]" not in shown and '"verdict"' not in shown


def test_a_terminal_gets_a_progress_bar(sample, tmp_path):
    assert "━" in on_terminal("classify", sample, "-o", tmp_path / "r.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name files"),
        (["-", "-o", "r.xlsx"], "must end in .jsonl, .csv or .parquet"),
        (["-", "--since", "01/02/2026"], "YYYY-MM-DD"),
        (["-", "--since", "2026-01-02", "--until", "2026-01-02"], "first day left out"),
        (["-", "--country", "Iran"], "two letters"),
        (["-", "--server", "", "--history", "none"], "--history has no effect"),
    ],
)
def test_a_wrong_command_says_why(arguments, message, tmp_path):
    assert message in run("classify", *arguments, status=2, cwd=tmp_path)[1]


def test_a_small_run_imports_nothing_heavy(sample):
    _, imports = run("classify", sample, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "msgspec" in names
    assert not names & {"kserve", "pandas", "pyarrow", "duckdb", "boto3", "xgboost", "distributed"}


SCRIPT = """
import asyncio, threading
import blocksight, psutil

def count():
    print(len(list(blocksight.classify_paths(["rows"] * 2, jobs=2))))

async def cell():
    count()
    await asyncio.to_thread(count)

asyncio.run(cell())
for _ in blocksight.classify_paths(["rows"] * 2, jobs=2):
    break
# If workers are killed while a task is being sent, loky's daemon thread that sends it stays blocked.
threads = [thread for thread in threading.enumerate() if thread.name != "QueueFeederThread"]
# The pool library's two resource trackers stay until the script ends.
workers = [child for child in psutil.Process().children() if "resource_tracker" not in str(child.cmdline())]
print(len(threads), len(workers))
left_unfinished = blocksight.classify_paths(["rows"] * 2, jobs=2)
next(left_unfinished)
"""


def test_a_script_needs_no_main_guard_and_can_use_a_loop_or_a_thread(tmp_path):
    (tmp_path / "rows").write_bytes(json_lines([BLOCKED | {"padding": "x" * 10_000}] * 1500))
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"3000\n3000\n1 0\n", b"")
