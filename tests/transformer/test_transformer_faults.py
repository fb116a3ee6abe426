"""The transformer's worker processes and its history store, when they fail."""

import asyncio
import json
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest

from blocksight.core.cpus import usable_cpus
from blocksight_transformer import examiner as examiner_module
from blocksight_transformer.examiner import Examiner
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from blocksight_transformer.fingerprints import load_fingerprints
from blocksight_transformer.pipeline import Pipeline
from support import services, v2
from support.polling import wait_until
from support.pools import pool_workers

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


def examined(pipeline, folder, documents, describe=False):
    examiner = Examiner(pipeline, 2, folder)
    try:
        return asyncio.run(examiner.examine(documents, describe))
    finally:
        examiner.close()


def test_processes_read_as_the_pipeline_does():
    sizes = [9_000_000, *[0] * 450, 4_000_000, 4_000_000, 0]
    documents = [*(dated(1, str(number)) + b" " * size for number, size in enumerate(sizes)), b""]
    assert repr(examined(Pipeline(), None, documents)) == repr(Pipeline().examine(documents))


def test_processes_describe_hops_when_asked():
    documents = [dated(1)] * 300
    assert repr(examined(Pipeline(), None, documents, True)) == repr(Pipeline().examine(documents, True))


@pytest.mark.parametrize("still_there", [True, False])
def test_processes_use_the_fingerprints_that_the_server_started_with(shared_data, tmp_path, still_there):
    folder = shared_data / "fingerprints"
    pipeline = Pipeline(fingerprints=load_fingerprints(folder))
    documents = [file.read_bytes() for file in sorted((shared_data / "scenarios").glob("*.json"))]
    expected = repr(pipeline.examine(documents))
    assert expected != repr(Pipeline().examine(documents))
    assert repr(examined(pipeline, folder if still_there else tmp_path, documents)) == expected


def test_a_stuck_thread_holds_up_neither_later_rows_nor_closing(monkeypatch):
    stuck, release = threading.Event(), threading.Event()

    def examine(_, documents, describe):
        if b"stuck" in documents:
            stuck.set()
            release.wait(60)
        return documents

    async def scenario():
        examiner = Examiner(Pipeline(), 1, None)
        first = asyncio.create_task(examiner.examine([b"stuck"]))
        await asyncio.to_thread(stuck.wait)
        assert await examiner.examine([b"later"] * 1000) == [b"later"] * 1000
        examiner.close()
        await asyncio.sleep(0.01)
        assert not first.done()
        release.set()
        await first

    monkeypatch.setattr(Pipeline, "examine", examine)
    monkeypatch.setattr(examiner_module, "_STUCK_SECONDS", 0.05)
    asyncio.run(scenario())


def test_a_worker_gives_up_on_a_row_that_never_ends(monkeypatch):
    def examine(_, documents, describe):
        return [re.match(rb"(a+)+$", document)[0] for document in documents]

    monkeypatch.setattr(Pipeline, "examine", examine)
    monkeypatch.setattr(examiner_module, "_ROW_CPU_SECONDS", 0.1)
    chunk = examiner_module._Chunk([b"a", b"a" * 99 + b"!", b"aa"])
    before, endless, after = examiner_module._examine_in_worker(chunk, Pipeline())
    assert (before, after) == (b"a", b"aa") and "CPU time" in endless.cause


def test_workers_are_capped_replaced_and_never_orphaned(predictor):
    inputs = v2.measurements(*[EXAMPLE_MEASUREMENT] * 500)
    count = min(usable_cpus(), 4)
    with services.transformer(predictor, "--workers", 64) as transformer:
        pid = transformer.process.pid
        wait_until(lambda: len(pool_workers(pid)) == count - 1, "the workers to start")
        for worker in pool_workers(pid):
            worker.kill()
        for encoding in v2.ENCODINGS:
            assert v2.infer(transformer, encoding, inputs).outputs["verdict"].tolist() == ["blocked"] * 500
        workers = psutil.Process(pid).children()
        transformer.kill()
        wait_until(lambda: not any(map(services.is_alive, workers)), "the workers to end")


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
