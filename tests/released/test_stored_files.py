"""The files here were written by release 26315ce. Each must open whole in every later release.

Results and reports are tested in tests/analysis, and the JSON of `train` and `evaluate` in tests/training.
"""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import blocksight
from blocksight.core.schema import FEATURE_NAMES
from blocksight_transformer.history import open_history
from blocksight_transformer.pipeline import Pipeline

HERE = Path(__file__).parent
ROWS = (HERE / "measurements.jsonl").read_bytes().splitlines()
RESULTS = [json.loads(line) for line in (HERE / "results.jsonl").read_text().splitlines()]


def test_the_stored_model_still_finds_the_same_blocks():
    results = blocksight.classify(ROWS, model=HERE / "model.onnx", history="none")
    assert [each.mechanism for each in results] == [each["mechanism"] for each in RESULTS]


def test_a_result_keeps_every_released_field_in_its_place():
    fields = blocksight.Result.__struct_fields__
    assert fields[: len(RESULTS[0])] == tuple(RESULTS[0])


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
