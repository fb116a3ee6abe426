"""The transformer's examining thread, and its history store when that fails."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest

from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support import services, v2
from support.polling import wait_until

SEEN_BEFORE = v2.NAMES.index("probe_asn_seen_before")


@pytest.fixture(scope="module")
def predictor():
    with services.predictor() as service:
        yield service


def dated(day, report="r"):
    place = {"probe_cc": "IT", "probe_asn": "AS64500", "measurement_start_time": f"2024-05-{day:02} 10:00:00"}
    return json.dumps({**json.loads(EXAMPLE_MEASUREMENT), **place, "report_id": report}).encode()


def features_of(service, document):
    return v2.infer(service, "grpc", v2.measurements(document), outputs=["features"]).outputs["features"][0]


def test_the_controllers_workers_flag_starts_no_process(predictor):
    with services.transformer(predictor, "--workers", 64) as transformer:
        reply = v2.infer(transformer, "grpc", v2.measurements(*[EXAMPLE_MEASUREMENT] * 500))
        assert reply.outputs["verdict"].tolist() == ["blocked"] * 500
        assert not psutil.Process(transformer.process.pid).children()


def test_kill_9_leaves_history_whole(predictor, tmp_path):
    store = tmp_path / "history.sqlite3"
    with services.transformer(predictor, "--history", store) as transformer, ThreadPoolExecutor(2) as pool:
        assert features_of(transformer, dated(1))[SEEN_BEFORE] != 1

        def write(name):
            with suppress(Exception):
                for batch in range(2000):
                    rows = [dated(3, f"{name} {batch} {row}") for row in range(100)]
                    v2.infer(transformer, "binary", v2.measurements(*rows))

        writers = pool.map(write, "ab")
        wait_until(lambda: transformer.metric("blocksight_rows_total") > 500, "some writes")
        transformer.kill()
        list(writers)
        with closing(sqlite3.connect(store)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert features_of(transformer.start().wait_ready(), dated(2))[SEEN_BEFORE] == 1


def test_rows_are_scored_without_a_store_that_fails(predictor, tmp_path):
    (tmp_path / "file").touch()
    with services.transformer(predictor, "--history", tmp_path / "file" / "history.sqlite3") as transformer:
        assert np.isnan(features_of(transformer, dated(1))[SEEN_BEFORE:]).all()
        assert transformer.metric("blocksight_history_failures_total") == 1
        assert "without history" in transformer.logs()
