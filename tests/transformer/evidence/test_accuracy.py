"""The bundled model against OONI's data, none of which it was trained on."""

import csv
import gzip
import json
import re
from collections import Counter
from math import nan

import numpy as np
import pytest

from blocksight.core.schema import to_tensors
from blocksight_transformer.fingerprints import load_fingerprints
from blocksight_transformer.history import open_history
from blocksight_transformer.pipeline import Pipeline

CONCLUSION = re.compile(
    r"blocking|accessible|dns_consistency|body_proportion|.*_match|x_.*_flags|http_experiment_failure"
)


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def real_rows(shared_data):
    files = sorted((shared_data / "real").glob("*.jsonl.gz"))
    return [line for path in files for line in gzip.decompress(path.read_bytes()).splitlines()]


@pytest.mark.parametrize("with_fingerprints", [False, True])
def test_real_rows(shared_data, real_rows, bundled_runner, with_fingerprints):
    labels = {
        (row["report_id"], row["input"], row["measurement_start_time"]): row["censored"]
        for row in read_csv(shared_data / "real" / "labels.csv")
    }
    fingerprints = load_fingerprints(shared_data / "fingerprints" if with_fingerprints else None)
    results = Pipeline(open_history("memory"), fingerprints).classify(real_rows, bundled_runner)
    counts = Counter(
        (labels[result.report_id or "", result.input, result.measurement_start_time], result.verdict)
        for result in results
    )
    assert len(results) == 1725
    assert not [result for result in results if result.verdict == "error"]
    assert counts["yes", "blocked"] == 30
    assert counts["no", "blocked"] == 0
    assert all(result.rule and result.decided_by for result in results)
    assert counts["yes", "unknown"] + counts["no", "unknown"] < 0.02 * 1668


def test_scenarios(shared_data, bundled_runner):
    wrong = {}
    for label in read_csv(shared_data / "scenarios" / "labels.csv"):
        document = (shared_data / "scenarios" / f"{label['scenario']}.json").read_bytes()
        (result,) = Pipeline().classify([document], bundled_runner)
        right = {
            "yes": result.verdict == "blocked" and result.mechanism.startswith(f"{label['layer']}."),
            "no": result.verdict in ("ok", "down"),
            "unclear": result.verdict != "blocked",
        }
        if not right[label["censored"]]:
            wrong[label["scenario"]] = result
    assert not wrong


@pytest.mark.parametrize("with_fingerprints", [False, True])
def test_reported_cases(shared_data, bundled_runner, with_fingerprints):
    fingerprints = load_fingerprints(shared_data / "fingerprints" if with_fingerprints else None)
    wrong = {}
    for label in read_csv(shared_data / "reports" / "labels.csv"):
        path = shared_data / "reports" / label["file"]
        documents = path.read_bytes().splitlines() if path.suffix == ".jsonl" else [path.read_bytes()]
        # A file of many rows is labelled by its last 20.
        for result in Pipeline(open_history("memory"), fingerprints).classify(documents, bundled_runner)[
            -20:
        ]:
            verdicts = label["right_verdicts"].partition(",")[0].split()
            if result.verdict not in verdicts or label["right_mechanism"] not in ("", result.mechanism):
                wrong[label["file"]] = result
    assert not wrong


@pytest.mark.parametrize("with_fingerprints", [False, True])
def test_cases_from_the_field(shared_data, bundled_runner, with_fingerprints):
    pipeline = Pipeline(None, load_fingerprints(shared_data / "fingerprints" if with_fingerprints else None))
    wrong = {}
    for label in read_csv(shared_data / "field" / "labels.csv"):
        (result,) = pipeline.classify([(shared_data / "field" / label["file"]).read_bytes()], bundled_runner)
        if result.verdict not in label["verdict"].split() or label["mechanism"] not in ("", result.mechanism):
            wrong[label["file"]] = result
    assert not wrong


def test_blocks_in_censoring_countries(shared_data, bundled_runner):
    rows = gzip.decompress((shared_data / "censoring" / "measurements.jsonl.gz").read_bytes()).splitlines()
    labels = read_csv(shared_data / "censoring" / "labels.csv")
    blocks = {label["report_id"] for label in labels if label["censored"] == "yes"}
    results = Pipeline().classify(rows, bundled_runner)
    assert [each.verdict for each in results if each.report_id in blocks] == ["blocked"] * 13


def test_odd_rows(shared_data, bundled_runner):
    documents = [path.read_bytes() for path in sorted((shared_data / "odd").iterdir())]
    assert [result.verdict for result in Pipeline().classify(documents, bundled_runner)] == [
        "unknown",
        "error",
        "ok",
    ]


def without_conclusions(line):
    document = json.loads(line)
    document["test_keys"] = {
        key: value for key, value in document["test_keys"].items() if not CONCLUSION.fullmatch(key)
    }
    for connect in document["test_keys"].get("tcp_connect") or ():
        connect["status"].pop("blocked", None)
    return json.dumps(document)


def test_the_probes_conclusions_change_nothing(real_rows, bundled_runner):
    stripped = Pipeline().classify(map(without_conclusions, real_rows), bundled_runner)
    assert stripped == Pipeline().classify(real_rows, bundled_runner)


EMPTY, CLEAN, CENSORED = (nan, nan, nan), (1, 0, 0), (1, 0.9, 1)


@pytest.mark.parametrize(
    ("evidence", "labels"),
    [
        ((0, 0, 0, 0, 200, 1, 40, 80, 0), [0, 0, 0]),
        ((0, 0, 1, nan, 0, nan, nan, nan, nan), [0, 0, 0]),
        ((0, nan, 1, nan, 0, nan, 10_000, 10_000, nan), [0, 0, 1]),
        ((0, 0, 0, nan, 0, 0, 40, 80, nan), [1, 1, 1]),
        ((1, 1, nan, nan, 0, 0, nan, nan, nan), [1, 1, 1]),
        ((0, 0, 0, nan, 200, 0, nan, nan, nan), [1, 1, 1]),
        ((0, 0, 0, nan, 0, 0, 40, 10_000, nan), [1, 1, 1]),
    ],
    ids=[
        "clean load",
        "dead site",
        "time-out, no control",
        "reset",
        "denied name",
        "block page",
        "lone time-out",
    ],
)
def test_history_adds_to_a_failure_and_takes_from_none(bundled_runner, evidence, labels):
    features = np.array([(*evidence, *history) for history in (EMPTY, CLEAN, CENSORED)], np.float32)
    assert bundled_runner.run(to_tensors(features)).label.tolist() == labels


@pytest.mark.parametrize(
    "evidence",
    [
        (0, 0, 0, nan, 0, 0),
        (0, 0, 0, 1, 0, 0),
        (0, 1, 1, nan, 0, nan),
        (0, 0, 0, nan, 403, 0),
        (0, 0.5, 0, nan, 200, 0.1),
    ],
    ids=["reset", "swapped certificate", "sinkhole for a dead site", "block page", "injected page"],
)
def test_a_plain_first_block_in_a_clean_country_is_blocked_at_any_latency(bundled_runner, evidence):
    features = np.array(
        [(*evidence, rtt, 1.5 * rtt, 0, *CLEAN) for rtt in np.geomspace(2, 900, 50)], np.float32
    )
    assert bundled_runner.run(to_tensors(features)).label.all()
