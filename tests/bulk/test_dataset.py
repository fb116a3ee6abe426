import gzip
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import date
from pathlib import Path

import duckdb
import msgspec
import pandas
import pyarrow.parquet
import pytest
from filelock import FileLock

import blocksight
from blocksight.bulk.dataset import parts, write
from blocksight.bulk.local import LocalEngine
from blocksight_transformer.history import History
from support.commands import run
from support.history_rows import rows_with_a_past
from support.packing import json_lines, postcan

pytestmark = pytest.mark.usefixtures("bucket")

ROWS = rows_with_a_past(400, ["IR", "NA"])


def stored(folder):
    files = Path(folder).glob("**/*.parquet")
    return Counter(
        blocksight.Result(**row)
        for file in files
        for row in pyarrow.parquet.ParquetFile(file).read().to_pylist()
    )


def add(folder, paths, **options):
    return blocksight.classify_to_dataset(folder, paths, jobs=1, **options)


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(4):
        (tmp_path / "in" / f"{number}.jsonl").write_bytes(json_lines([*ROWS[number::4], {}, ROWS[0]]))
    return tmp_path / "in"


@pytest.fixture
def small_spans(monkeypatch):
    monkeypatch.setattr(write, "_FIRST_SPAN_SECONDS", 0)
    for module in ("dataset.write", "local"):
        monkeypatch.setattr(f"blocksight.bulk.{module}.BATCH_ROWS", 70)


def test_duckdb_pandas_and_report_read_it_as_it_is(inbox, tmp_path):
    odd = [ROWS[1] | {"probe_cc": "../x", "measurement_start_time": "2026-01-01T23:00:00-02:00"}]
    (inbox / "odd.jsonl").write_bytes(json_lines(odd))
    folder = inbox / "results"
    run("classify", inbox, "-o", f"{folder}/")
    assert "Not read again: 5 files" in run("classify", inbox, "-o", f"{folder}/")[1]
    assert stored(folder) == Counter(blocksight.classify_paths(sorted(inbox.glob("*.jsonl"))))
    frame = pandas.read_parquet(folder)
    assert len(frame) == 409 and (frame.country.astype(str) == frame.probe_cc.fillna("ZZ")).all()
    query = f"SELECT day, count(*) FROM '{folder}/**/*.parquet' WHERE country = 'ZZ' GROUP BY 1 ORDER BY 1"
    assert duckdb.sql(query).fetchall() == [(date(1970, 1, 1), 4), (date(2026, 1, 2), 1)]
    run("report", folder, "--country", "NA", "--by", "day", "-o", tmp_path / "days.csv")
    assert "2026-01-04" in (tmp_path / "days.csv").read_text()


def test_a_late_upload_is_added_with_the_history_of_the_first_run(bucket, tmp_path):
    named = [row | {"measurement_uid": f"u{number}"} for number, row in enumerate(ROWS)]
    ordered = sorted(named, key=lambda row: row["measurement_start_time"])
    bucket.put_hour("2026010423", "IR", ordered[:350])
    span = {"country": "all", "since": "2026-01-04", "until": "2026-01-05"}
    assert add(tmp_path / "set", None, **span) == 350
    late = bucket.put_hour("2026010423", "NA", ordered[350:])
    bucket.reset()
    flags = ["--country", "ALL", "--since", "2026-01-04", "--until", "2026-01-05", "-o", f"{tmp_path}/set/"]
    counted, _ = run("classify", *flags, "--dry_run")
    assert "1 file to read" in counted and "has 1 other file" in counted
    assert add(tmp_path / "set", None, **span) == 50 and list(bucket.fetched) == [late]
    whole = blocksight.classify(ordered)
    assert stored(tmp_path / "set") == Counter(whole) and whole[350:] != blocksight.classify(ordered[350:])


@pytest.mark.parametrize(
    ("owner", "step", "call"),
    [(LocalEngine, "score", 4), (parts, "write_parquet", 22), (History, "commit", 3)],
)
def test_a_run_that_stops_at_any_step_resumes_to_the_same_results(
    inbox, tmp_path, small_spans, monkeypatch, owner, step, call
):
    calls, real = [], getattr(owner, step)

    def stopping(*arguments):
        calls.append(real if len(calls) + 1 < call else None)
        if not calls[-1]:
            raise KeyboardInterrupt
        return real(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, step, stopping)
        add(tmp_path / "set", inbox)
    assert 140 <= stored(tmp_path / "set").total() <= 210
    add(tmp_path / "set", inbox)
    assert stored(tmp_path / "set") == Counter(blocksight.classify_paths(inbox))


def delete_a_day(inbox, folder):
    shutil.rmtree(folder / "country=IR" / "day=2026-01-02")


def lose_the_records(inbox, folder):
    shutil.rmtree(folder / ".blocksight")


def repack_a_file(inbox, folder):
    rows = list(map(json.loads, (inbox / "1.jsonl").read_text().split("\n")[:-1]))
    (inbox / "1.jsonl").unlink()
    (inbox / "1.tar").write_bytes(postcan(rows))


def append_a_row(inbox, folder):
    with (inbox / "2.jsonl").open("ab") as file:
        file.write(json_lines([ROWS[2] | {"report_id": "new"}]))


def add_an_equal_file(inbox, folder):
    shutil.copy(inbox / "0.jsonl", inbox / "4.jsonl")


@pytest.mark.parametrize(
    "change", [delete_a_day, lose_the_records, repack_a_file, append_a_row, add_an_equal_file]
)
def test_a_second_run_adds_only_what_is_missing(inbox, tmp_path, change):
    add(tmp_path / "set", inbox, history="none")
    change(inbox, tmp_path / "set")
    add(tmp_path / "set", inbox, history="none")

    def without_uids(results):
        return Counter(msgspec.structs.replace(result, measurement_uid=None) for result in results)

    whole = blocksight.classify_paths(inbox, history="none")
    assert without_uids(stored(tmp_path / "set").elements()) == without_uids(whole)
    assert add(tmp_path / "set", shutil.copytree(inbox, tmp_path / "moved"), history="none") == 0


def test_a_wider_selection_and_a_mended_file_add_the_rest(tmp_path):
    whole, path = gzip.compress(json_lines(ROWS)), tmp_path / "rows.jsonl.gz"
    path.write_bytes(whole[: len(whole) // 2])
    for _ in range(2):
        with pytest.raises(blocksight.DamagedFilesError):
            add(tmp_path / "set", path, country="IR", history="none")
    assert {result.probe_cc for result in stored(tmp_path / "set")} == {"IR"}
    path.write_bytes(whole)
    for country in ("IR", None):
        add(tmp_path / "set", path, country=country, history="none")
    assert stored(tmp_path / "set") == Counter(blocksight.classify(ROWS, history="none"))


def test_what_stands_in_the_way_is_named(inbox, tmp_path):
    def refusal(folder=tmp_path / "set"):
        with pytest.raises(blocksight.BlocksightError) as raised:
            add(folder, inbox, country="IR")
        return str(raised.value)

    add(tmp_path / "set", inbox)
    assert "cannot write" in refusal(inbox / "0.jsonl")
    with FileLock(tmp_path / "set" / ".blocksight" / "lock"):
        assert "another run" in refusal()
    (part := next(tmp_path.glob("set/country=IR/*/*.parquet"))).write_bytes(b"torn")
    assert f"{part} is damaged" in refusal()
    with closing(sqlite3.connect(tmp_path / "set" / ".blocksight" / "ledger.sqlite3")) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    assert "upgrade blocksight" in refusal()
