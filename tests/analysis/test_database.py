"""However results were saved, and however often, each measurement gets one row."""

import gzip
import os
import signal
import threading
from datetime import datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from blocksight.analysis.database import open_results
from blocksight.core.errors import InvalidInputError
from blocksight.core.files.sources import find_sources
from blocksight.core.results.write import writer_for
from support.results import result, save
from support.spreadsheet import LOCALES, read_rows, save_as

RELEASED = Path(__file__).parents[1] / "released"


def load(*paths, columns="country, network, site, day, verdict, mechanism", labels=()):
    with open_results(find_sources(paths), labels=labels) as database:
        return database.rows(f"SELECT {columns} FROM results ORDER BY ALL"), database.cautions


def at(time, verdict="ok", **fields):
    return result("a.example", verdict, measurement_start_time=time, **fields)


@pytest.fixture(scope="module")
def released():
    return load(RELEASED / "results.jsonl")[0]


def test_which_run_wins(tmp_path):
    new = {"test_name": "web_connectivity"}
    contests = {
        "release": ({"verdict": "blocked", **new}, {"verdict": "ok"}),
        "fingerprints": ({"verdict": "blocked"}, {"verdict": "ok", "fingerprints_version": None}),
        "claims-less": ({"verdict": "ok"}, {"verdict": "blocked"}),
        "readable": ({"verdict": "unknown"}, {"verdict": "error", **new}),
    }
    measured = {site: result(site, "ok") for site in contests}
    winners, losers = (
        [replace(measured[site], **runs[n]) for site, runs in contests.items()] for n in (0, 1)
    )
    same = result("same", "ok")
    files = [
        save(tmp_path / "a.jsonl", [*winners, same]),
        save(
            tmp_path / "b.parquet", [*losers, replace(same, reason="In other words.", measurement_uid="uid")]
        ),
    ]
    for order in (files, files[::-1]):
        rows, cautions = load(*order, columns="site, verdict")
        assert dict(rows) == {site: runs[0]["verdict"] for site, runs in contests.items()} | {"same": "ok"}
        assert len(rows) == 5 and "5 rows" in cautions[0] and "4 measurements" in cautions[1]


def test_different_measurements_in_one_second_all_count(tmp_path):
    time = "2024-03-04 06:43:10"
    results = [
        *(at(time, report_id="run", measurement_uid=uid) for uid in "ab"),
        *(at(time, verdict, report_id=None) for verdict in ("ok", "ok", "blocked")),
    ]
    files = [save(tmp_path / name, results) for name in ("r.jsonl", "r.csv")]
    assert len(load(*files)[0]) == 5


@pytest.mark.parametrize("locale", LOCALES)
def test_a_spreadsheets_copy_reads_as_the_original(tmp_path, released, locale):
    rows = read_rows(RELEASED / "results.csv")
    rows[0] |= {"probe_cc": f" {rows[0]['probe_cc'].lower()} ", "verdict": "OK", "measurement_uid": ""}
    copy = save_as(locale, rows, tmp_path / "copy.csv", above="sep=;\r\nResults for March\r\n\r\n")
    assert load(copy) == (released, [])
    assert load(copy, RELEASED / "results.parquet")[0] == released


def test_tries_within_a_minute_pair_off_with_their_originals(tmp_path):
    original = save(
        tmp_path / "r.csv", [at(f"2024-03-14 06:43:{second}", report_id="run") for second in (10, 40)]
    )
    copy = save_as("us", read_rows(original), tmp_path / "copy.csv")
    assert len(load(copy)[0]) == 2
    assert load(copy, original, columns="second(time)")[0] == [(10,), (40,)]


def test_an_exact_label_finds_a_result_that_lost_its_seconds(tmp_path):
    original = save(tmp_path / "r.csv", [at("2024-03-14 06:43:59", "blocked", report_id="run")])
    labels = tmp_path / "labels.csv"
    labels.write_text(
        "report_id,input,measurement_start_time,censored\nrun,https://a.example/,2024-03-14 06:43:59,no\n"
    )
    copy = save_as("us", read_rows(original), tmp_path / "copy.csv")
    assert load(copy, columns="verdict", labels=[labels])[0] == [("ok",)]


@pytest.mark.parametrize(("time", "cause"), [("3/4/2024 6:43", "ambiguous"), ("#####", "not a date")])
def test_a_table_whose_days_are_lost_is_refused(tmp_path, time, cause):
    with pytest.raises(InvalidInputError, match=f"r.csv: the measurement_start_time '{time}' is {cause}"):
        load(save(tmp_path / "r.csv", [at(time)]))


def test_one_plain_day_settles_the_order_for_its_file(tmp_path):
    path = save(tmp_path / "r.csv", [at("3/4/2024 6:43"), at("13/4/2024 6:43")])
    assert load(path, columns="min(time)")[0] == [(datetime(2024, 4, 3, 6, 43),)]


def test_results_of_one_verdict_are_pointed_out(tmp_path):
    blocked = [result("a.example", "blocked") for _ in range(100)]
    path = tmp_path / "few.parquet"
    writer_for(path)(blocked[:1], path, {"verdicts": ["blocked"]})
    assert "'classify --verdict' made" in load(path)[1][0]
    assert "No result is ok" in load(save(tmp_path / "many.jsonl", blocked))[1][0]


def test_ctrl_c_during_a_query_is_an_ordinary_interrupt():
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with (
            pytest.raises(KeyboardInterrupt),
            open_results(find_sources([RELEASED / "results.csv"])) as database,
        ):
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGUSR1]).start()
            for _ in range(300):  # DuckDB sometimes finishes a query before it looks for signals.
                database.rows("SELECT max(hash(range)) FROM range(500_000_000)")
    finally:
        signal.signal(signal.SIGUSR1, previous)


def test_labels_of_other_measurements_are_refused(tmp_path):
    (tmp_path / "labels.csv").write_text("measurement_uid,censored\nother,no\n")
    with pytest.raises(InvalidInputError, match="no label matches these results"):
        load(RELEASED / "results.csv", labels=[tmp_path / "labels.csv"])


def test_released_results_open_with_new_ones(tmp_path, released):
    packed = tmp_path / "results.jsonl.gz"
    packed.write_bytes(gzip.compress((RELEASED / "results.jsonl").read_bytes()))
    new = save(tmp_path / "it's [new].parquet", [result("a.example", "ok", test_name="web_connectivity")])
    rows, _ = load(RELEASED / "results.csv", RELEASED / "results.parquet", packed, new)
    assert len(released) == 12 and rows[1:] == released and rows[0][:3] == ("IR", "AS1", "a.example")
