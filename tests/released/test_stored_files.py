"""The files here were written by release 26315ce, and those in b228453/ by that one. Each must open whole.

Reports and the watcher's state are tested in tests/analysis, and the JSON of `train` and `evaluate` in
tests/training. The state is the first two acts of that release's `watch --demo`: two open incidents, of which
the second was never delivered. `later.jsonl.gz` is the third act, in which that block ends.
"""

import gzip
import json
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

import blocksight
from blocksight.core.schema import FEATURE_NAMES
from blocksight_transformer.history import open_history
from blocksight_transformer.pipeline import Pipeline

HERE = Path(__file__).parent
ROWS = (HERE / "measurements.jsonl").read_bytes().splitlines()
RESULTS = [json.loads(line) for line in (HERE / "results.jsonl").read_text().splitlines()]
SECOND = HERE / "b228453"
SECOND_RESULTS = [json.loads(line) for line in (SECOND / "results.jsonl").read_text().splitlines()]


def test_the_stored_model_still_finds_the_same_blocks():
    results = blocksight.classify(ROWS, model=HERE / "model.onnx", history="none")
    assert [each.mechanism for each in results] == [each["mechanism"] for each in RESULTS]


def test_a_result_keeps_every_released_field_in_its_place():
    fields = blocksight.Result.__struct_fields__
    for stored in (RESULTS[0], SECOND_RESULTS[0]):
        assert fields[: len(stored)] == tuple(stored)


def test_the_stored_history_is_read_and_counts_no_row_twice(tmp_path):
    def tallies():
        with closing(sqlite3.connect(store)) as database, database:
            # Days that nobody writes to expire, and this file is not getting younger.
            database.execute("UPDATE days SET written = ?", (time.time(),))
            return database.execute("SELECT * FROM tallies").fetchall()

    store = shutil.copy(HERE / "history.sqlite3", tmp_path)
    before = tallies()
    with closing(open_history(store)) as history:
        pipeline = Pipeline(history)
        # Alone, this row has no past. The store has its network on an earlier day.
        [features] = pipeline.featurize(pipeline.examine(ROWS[10:11])).features
        pipeline.featurize(pipeline.examine(ROWS))

    assert features[FEATURE_NAMES.index("probe_asn_seen_before")] == 1
    assert tallies() == before


def test_a_stored_page_model_still_reads_a_notice(tmp_path):
    stored = tmp_path / "page_model.onnx"
    stored.write_bytes(gzip.decompress((SECOND / "page_model.onnx.gz").read_bytes()))
    results = blocksight.classify(ROWS, page_model=stored, history="none")
    assert "http.blockpage" in (mechanisms := [each.mechanism for each in results])
    assert mechanisms == [each["mechanism"] for each in SECOND_RESULTS[: len(ROWS)]]


@pytest.mark.parametrize("name", ["results.jsonl", "results.csv", "results.parquet"])
def test_the_second_releases_results_open_whole(name):
    stored = Counter(each["verdict"] for each in SECOND_RESULTS)
    totals = blocksight.report(SECOND / name)["overview"]["counts"]
    assert {verdict: totals[verdict] for verdict in stored} == stored


def test_stored_incidents_are_read_whole():
    lines = (SECOND / "incidents.jsonl").read_bytes().splitlines()
    incidents = [msgspec.json.decode(line, type=blocksight.Incident) for line in lines]
    assert [(each.site, each.evidence.blocked) for each in incidents] == [
        ("chat.example", 78),
        ("news.example", 12),
    ]
