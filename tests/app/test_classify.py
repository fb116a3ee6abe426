import csv
import gzip
import json
import os
import signal
import subprocess
import sys

import msgspec
import psutil
import pyarrow.parquet
import pytest

import blocksight
from blocksight.bulk import local
from blocksight_training.simulate import simulate
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support.commands import BLOCKSIGHT, on_terminal, parse, run
from support.packing import json_lines, postcan
from support.polling import wait_until
from support.services import is_alive

BLOCKED = json.loads(EXAMPLE_MEASUREMENT)


@pytest.fixture(scope="module")
def documents():
    return [row.document for row in simulate(2500, seed=5)]


@pytest.fixture(scope="module")
def sample(documents, tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "sample.jsonl"
    path.write_bytes(b"\n".join(documents[::10]))
    return path


def test_every_row_gets_its_line_in_order():
    rows = json_lines([BLOCKED, {}, {"test_name": "telegram"}]) + b"\nnot json\n" + json_lines([BLOCKED])
    output, summary = run("classify", "-", stdin=rows)
    lines = parse(output)
    assert [line["verdict"] for line in lines] == ["blocked", "error", "error", "error", "blocked"]
    assert lines[0]["mechanism"] == "tls.reset" and lines[0]["format_version"] == 1
    assert "5 rows" in summary and "1 row of other OONI tests" in summary and "2 unreadable rows" in summary
    assert "standard input: line 5" in summary


def test_a_cut_file_is_named_and_the_run_goes_on(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(json_lines([BLOCKED] * 3))[:-6])
    (tmp_path / "b.tar.gz").write_bytes(postcan([BLOCKED]))
    output, summary = run("classify", tmp_path, status=1)
    assert [line["measurement_uid"] for line in parse(output)] == [None, None, None, "uid-0"]
    assert "a.jsonl.gz: line 4: the gzip data is cut short" in summary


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


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_the_old_output_and_no_worker(tmp_path, signal_number):
    output = tmp_path / "out.csv"
    output.write_text("old")
    command = [BLOCKSIGHT, "classify", "-", "-o", output, "--jobs", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(json_lines([BLOCKED | {"padding": "x" * 500_000}] * 60))
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal_number)
        assert process.wait() != 0
        wait_until(lambda: not any(map(is_alive, workers)), "the workers to end")
        errors = process.stderr.read()
    assert len(workers) >= 2 and output.read_text() == "old"
    if signal_number != signal.SIGKILL:
        assert os.listdir(tmp_path) == ["out.csv"] and errors == b""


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
    ("arguments", "status", "message"),
    [
        ([], 2, "Name files"),
        (["-", "-o", "r.xlsx"], 1, "must end in .jsonl, .csv or .parquet"),
        (["-", "--since", "01/02/2026"], 1, "YYYY-MM-DD"),
        (["-", "--since", "2026-01-02", "--until", "2026-01-02"], 1, "first day left out"),
        (["-", "--country", "Iran"], 1, "two letters"),
        (["-", "--server", "", "--history", "none"], 2, "--history has no effect"),
    ],
)
def test_a_wrong_command_says_why(arguments, status, message, tmp_path):
    assert message in run("classify", *arguments, status=status, cwd=tmp_path)[1]


def test_a_small_run_imports_nothing_heavy(sample):
    _, imports = run("classify", sample, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "msgspec" in names
    assert not names & {"kserve", "pandas", "pyarrow", "duckdb", "boto3", "xgboost", "loky"}


def test_a_script_without_a_main_guard_can_use_every_core(tmp_path):
    (tmp_path / "rows").write_bytes(json_lines([BLOCKED | {"padding": "x" * 500_000}] * 30))
    (tmp_path / "script.py").write_text(
        "import blocksight\nprint(len(list(blocksight.classify_paths('rows', jobs=2))))"
    )
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path) == b"30\n"
