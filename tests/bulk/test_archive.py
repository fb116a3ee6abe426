import gzip
import json
import os
import shutil
import subprocess
import threading
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import blocksight
from blocksight.bulk.archive import bucket as bucket_module
from blocksight.bulk.archive.bucket import ArchiveFile, Bucket
from blocksight.bulk.archive.kept import KeptFiles
from blocksight.bulk.archive.layout import prefixes
from blocksight.bulk.archive.stream import classify_archive_files
from blocksight.bulk.events import RunStats
from blocksight.bulk.local import LocalEngine
from blocksight.core.files.sources import Source
from blocksight.core.ports import free_ports
from blocksight.core.results.read import ArchiveDays, read_origin
from blocksight_training.simulate import simulate
from support.bucket import local_bucket
from support.commands import BLOCKSIGHT, parse, run
from support.packing import json_lines, postcan
from support.polling import wait_until

pytestmark = pytest.mark.usefixtures("bucket")

ROWS = [json.loads(row.document) | {"probe_cc": "IR"} for row in simulate(1200, seed=4)]
SPAN = ["--country", "IR", "--since", "2026-01-01", "--until", "2026-01-03"]


@pytest.fixture(scope="module")
def stocked():
    with local_bucket() as bucket:
        places = [
            ("2026010100", 0),
            ("2026010100", 1),
            ("2026010100", 2),
            ("2026010123", 0),
            ("2026010205", 0),
        ]
        bucket.keys = [
            bucket.put_hour(hour, "IR", ROWS[240 * index : 240 * (index + 1)], part)
            for index, (hour, part) in enumerate(places)
        ]
        bucket.put_hour("2025123123", "IR", ROWS[:1])
        bucket.put_hour("2026010300", "IR", ROWS[:1])
        bucket.put_hour("2026010100", "IT", ROWS[:1])
        bucket.put_hour("2026010100", "IR", ROWS[:1], test="telegram")
        bucket.put("jsonl/webconnectivity/BY/20201020/00/old.jsonl.gz", gzip.compress(json_lines(ROWS[:2])))
        bucket.put("raw/20201021/00/BY/webconnectivity/alone.tar.gz", postcan(ROWS[2:3]))
        cut = gzip.compress(json_lines([*ROWS[:4], {"padding": "x" * 100_000}]))[:-5]
        bucket.put("raw/20201022/00/BY/webconnectivity/cut.jsonl.gz", cut)
        yield bucket


@pytest.fixture(scope="module")
def expected():
    return blocksight.classify(ROWS)


def fetch(bucket, country="IR", since="2026-01-01", until="2026-01-03", **options):
    return blocksight.classify_archive(country, since, until, s3_endpoint=bucket.url, **options)


def checkpoints(tmp_path):
    return list(tmp_path.glob("state/blocksight/resume/*/[0-9a-f]*"))


def test_a_span_is_paged_in_order_anonymously_and_without_twins(bucket, expected, monkeypatch):
    monkeypatch.setattr(bucket_module, "_PAGE_KEYS", 2)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "mine")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mine")
    assert list(fetch(bucket)) == expected
    assert sorted(bucket.fetched.elements()) == bucket.keys and not bucket.signed


def test_domain_and_network_filter(expected):
    chosen = expected[-1]
    lines = parse(run("classify", *SPAN, "--domain", chosen.domain, "--asn", chosen.probe_asn)[0])
    wanted = [each for each in expected if (each.domain, each.probe_asn) == (chosen.domain, chosen.probe_asn)]
    assert [line["measurement_uid"] for line in lines] == [each.measurement_uid for each in wanted]


def test_both_layouts_a_lone_tar_and_a_cut_file():
    output, summary = run(
        "classify", "--country", "BY", "--since", "2020-10-20", "--until", "2020-10-23", status=1
    )
    assert [line["input"] for line in parse(output)] == [row["input"] for row in ROWS[:3] + ROWS[:4]]
    assert "s3://ooni-data-eu-fra/raw/20201022/00/BY/webconnectivity/cut.jsonl.gz: after line 4" in summary


def test_errors_and_dropped_connections_are_retried(bucket, expected):
    bucket.faults = {bucket.keys[0]: ["503 Slow Down"], bucket.keys[2]: ["cut", "500 Oops"]}
    assert list(fetch(bucket)) == expected
    assert bucket.fetched[bucket.keys[2]] == 3


def test_a_vanished_file_is_reported_after_the_rest(bucket):
    bucket.faults = {bucket.keys[1]: ["404 Not Found"]}
    results = []
    with pytest.raises(
        blocksight.DamagedFilesError, match=r"n0\.1\.tar\.gz: the bucket lists it but answers 404"
    ):
        results.extend(fetch(bucket))
    assert len(results) == 960


def test_an_outage_ends_the_run_and_the_next_resumes(bucket, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(bucket_module, "_ATTEMPTS", 1)
    bucket.faults = {bucket.keys[3]: ["503 Slow Down"]}
    with pytest.raises(blocksight.BlocksightError, match="will resume"):
        list(fetch(bucket))
    assert len(checkpoints(tmp_path)) == 3
    checkpoints(tmp_path)[0].write_bytes(b"torn")
    bucket.reset()
    assert list(fetch(bucket)) == expected
    assert bucket.fetched.total() == 3 and not checkpoints(tmp_path)


def test_a_killed_run_resumes_to_the_same_bytes(bucket, tmp_path):
    run("classify", *SPAN, "-o", tmp_path / "whole.csv")
    bucket.faults = {bucket.keys[3]: [held := threading.Event()]}
    with subprocess.Popen([BLOCKSIGHT, "classify", *SPAN, "-o", tmp_path / "resumed.csv"]) as process:
        try:
            wait_until(lambda: len(checkpoints(tmp_path)) == 3, "three files to be finished")
        finally:
            process.kill()
            held.set()
    assert not (tmp_path / "resumed.csv").exists()
    bucket.reset()
    _, summary = run("classify", *SPAN, "-o", tmp_path / "resumed.csv", "--jobs", "1")
    assert (tmp_path / "resumed.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert set(bucket.fetched) == set(bucket.keys[3:]) and "Resumed: 3 of 5 files" in summary


def test_an_empty_span_says_so():
    output, summary = run("classify", "--country", "CU", *SPAN[2:])
    assert output == "" and "has no file for CU" in summary


def test_an_unreachable_bucket_is_a_plain_error(monkeypatch):
    monkeypatch.setattr(bucket_module, "_ATTEMPTS", 1)
    closed = f"http://127.0.0.1:{free_ports(1)[0]}"
    with pytest.raises(blocksight.BlocksightError, match="cannot list s3://ooni-data-eu-fra"):
        list(blocksight.classify_archive("IR", "2026-01-01", "2026-01-02", s3_endpoint=closed))


def test_the_days_in_both_layouts_give_each_row_once(bucket):
    rows, misshapen = ROWS[:6], ROWS[6] | {"test_keys": 7}
    twice = [rows[0], rows[0]]  # One layout's own repeats are the data's, and stay.
    for day, daily in (("20", [*twice, rows[1], misshapen, {}]), ("21", [rows[2], rows[3]])):
        bucket.put(f"jsonl/webconnectivity/KZ/202010{day}/00/a.jsonl.gz", gzip.compress(json_lines(daily)))
    bucket.put_hour("2020102013", "KZ", [misshapen, rows[1], rows[2], rows[4], {}])
    bucket.put_hour("2020102100", "KZ", [rows[0], rows[5]])
    output, summary = run("classify", "--country", "KZ", "--since", "2020-10-19", "--until", "2020-10-23")
    wanted = [*twice, rows[1], misshapen, {}, rows[2], rows[4], {}, rows[3], rows[5]]
    assert [line["input"] for line in parse(output)] == [row.get("input") for row in wanted]
    assert "Left out 4 rows" in summary and "3 unreadable rows" in summary


def test_tests_are_read_from_their_own_folders(bucket):
    keys = [bucket.put_hour("2026010100", "TM", ROWS[:1], test=test) for test in ("vanillator", "tor")]
    web = bucket.put_hour("2026010100", "TM", ROWS[:1])
    assert len(list(fetch(bucket, "TM", test="Vanilla-Tor,tor"))) == 2 and set(bucket.fetched) == set(keys)
    bucket.reset()
    assert len(list(fetch(bucket, "TM"))) == 1 and set(bucket.fetched) == {web}
    with pytest.raises(blocksight.BlocksightError, match=r"one of .*telegram.*, not 'ndt'"):
        list(fetch(bucket, test="ndt"))


def test_listed_hours_can_be_classified_without_any_state(bucket, expected, tmp_path):
    start, end = datetime(2026, 1, 1, 23, 30, tzinfo=UTC), datetime(2026, 1, 2, 5, tzinfo=UTC)
    with closing(Bucket(bucket.url)) as remote, closing(LocalEngine(None, None, "none", 1)) as engine:
        files = remote.list_files(prefixes(["IR"], [], start, end))
        results = list(classify_archive_files(files, remote, engine, RunStats()))
    assert [each.input for each in results] == [each.input for each in expected[720:960]]
    assert not (tmp_path / "state").exists()


def test_kept_files_are_fetched_again_only_if_damaged(bucket, expected, tmp_path):
    kept = tmp_path / "kept"
    assert list(fetch(bucket, keep=kept)) == expected
    assert list(blocksight.classify_paths(kept)) == expected
    flipped, cut, missing = (kept / key for key in bucket.keys[:3])
    flipped.write_bytes(flipped.read_bytes()[:-9] + bytes(9))
    os.truncate(cut, 100)
    missing.rename(abandoned := missing.with_name(f".{missing.name}.0.part"))
    os.utime(abandoned, (0, 0))
    bucket.reset()
    assert list(fetch(bucket, keep=kept)) == expected
    assert sorted(bucket.fetched) == bucket.keys[:3] and not abandoned.exists()


def test_kept_days_are_read_without_the_bucket_only_if_whole(bucket, expected, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(bucket_module, "_ATTEMPTS", 1)
    offline = {"s3_endpoint": f"http://127.0.0.1:{free_ports(1)[0]}", "keep": tmp_path / "kept"}
    bucket.faults = {bucket.keys[3]: ["cut"]}
    with pytest.raises(blocksight.BlocksightError, match="will resume"):
        list(fetch(bucket, keep=tmp_path / "kept"))
    assert not (tmp_path / "kept" / bucket.keys[3]).exists()
    with pytest.raises(blocksight.BlocksightError, match="cannot fetch"):
        list(blocksight.classify_archive("IR", "2026-01-01", "2026-01-03", **offline))
    assert list(fetch(bucket, keep=tmp_path / "kept")) == expected
    assert list(blocksight.classify_archive("IR", "2026-01-01", "2026-01-03", **offline)) == expected
    assert "knew of last time" in caplog.text
    with pytest.raises(blocksight.BlocksightError, match="cannot list"):
        list(blocksight.classify_archive("IR", "2026-01-01", "2026-01-04", **offline))


def test_a_file_uploaded_in_parts_is_checked_too(bucket, tmp_path):
    file = ArchiveFile(bucket.keys[0], 1, '"not an md5-2"')
    with closing(Bucket(bucket.url)) as remote:
        kept = KeptFiles(tmp_path, remote)
        assert [kept.fetch(file), kept.fetch(file)] == [False, True]
        kept.path(file).write_bytes(b"x")
        assert [kept.fetch(file), kept.fetch(file._replace(etag='"newer-2"'))] == [False, False]
        assert kept.path(file._replace(key="raw/../..//x")).resolve().is_relative_to(tmp_path.resolve())


def test_a_verdict_is_selected_and_parquet_says_what_was_read(bucket, expected, tmp_path):
    output = tmp_path / "blocked.parquet"
    options = ["--verdict", "Blocked,down", "--keep", tmp_path / "kept", f"--s3_endpoint={bucket.url}"]
    _, summary = run("classify", *SPAN, *options, "-o", output)
    assert f"{sum(each.verdict in ('blocked', 'down') for each in expected)} selected of 1,200" in summary
    origin = read_origin(Source(str(output), ""))
    assert origin.archive == ArchiveDays(["IR"], date(2026, 1, 1), date(2026, 1, 3), ["web_connectivity"])
    assert origin.command.startswith("blocksight classify --country IR") and bucket.url not in origin.command


def test_the_tar_gives_uids_and_a_released_keep_folder_still_counts(bucket, tmp_path, monkeypatch):
    kept = shutil.copytree(Path(__file__).parents[1] / "released" / "b228453" / "kept", tmp_path / "kept")
    [old] = kept.glob("raw/**/*.jsonl.gz")
    span = ("XA", "2025-01-01", "2025-01-02")
    with monkeypatch.context() as patch:
        patch.setattr(bucket_module, "_ATTEMPTS", 1)
        closed = f"http://127.0.0.1:{free_ports(1)[0]}"
        offline = list(blocksight.classify_archive(*span, keep=kept, s3_endpoint=closed))
    rows = list(map(json.loads, gzip.decompress(old.read_bytes()).splitlines()))
    bucket.put_hour("2025010105", "XA", rows)
    bucket.put(str(old.relative_to(kept)), old.read_bytes())
    new = bucket.put_hour("2025010106", "XA", rows[:1])
    results = list(fetch(bucket, *span, keep=kept))
    assert results[:2] == offline and list(bucket.fetched) == [new]
    assert [each.measurement_uid for each in results] == [None, None, "uid-0"]


def test_a_dry_run_counts_every_country_and_touches_nothing(bucket, tmp_path):
    flags = [
        "--country",
        "all",
        *SPAN[2:],
        "--keep",
        tmp_path / "kept",
        "-o",
        f"{tmp_path}/set/",
        "--dry_run",
    ]
    with closing(Bucket(bucket.url)) as remote:
        files = remote.list_files(prefixes([], [], date(2026, 1, 1), date(2026, 1, 3)))
    assert {file.key.split("/")[3] for file in files} >= {"IR", "IT"}
    output, _ = run("classify", *flags)
    assert (
        f"{len(files)} files to read" in output and f"({sum(file.size for file in files):,} bytes)" in output
    )
    assert "Estimated time" in output and not bucket.fetched and not list(tmp_path.iterdir())


def test_every_country_is_found_in_the_old_layout_too(bucket):
    results = blocksight.classify_archive("all", "2020-10-20", "2020-10-21", domain=ROWS[0]["input"])
    assert ROWS[0]["report_id"] in {each.report_id for each in results}


def test_a_thin_month_takes_about_a_request_a_day(bucket):
    with closing(Bucket(bucket.url)) as remote:
        files = remote.list_files(prefixes(["IR", "RU", "CN"], [], date(2026, 1, 1), date(2026, 1, 31)))
    assert [file.key for file in files[:5]] == bucket.keys and bucket.listings == 30


class Pages:
    """Answers listings as S3 does, a thousand times as fast as the local server."""

    def __init__(self, keys):
        self.keys, self.requests, self.listed = sorted(keys), 0, 0

    def list_objects_v2(self, Bucket, Prefix, StartAfter, MaxKeys):
        rest = [key for key in self.keys if key > StartAfter and key.startswith(Prefix)]
        self.requests, self.listed = self.requests + 1, self.listed + len(rest[:MaxKeys])
        return {
            "Contents": [{"Key": key, "Size": 1} for key in rest[:MaxKeys]],
            "IsTruncated": len(rest) > MaxKeys,
        }

    def files(self, countries, tests):
        remote = object.__new__(Bucket)
        remote._client = self
        return [
            file.key
            for file in remote.list_files(prefixes(countries, tests, date(2026, 1, 1), date(2026, 1, 2)))
        ]


COUNTRIES, TESTS = st.sampled_from(["AE", "IR", "IT", "ZZ"]), st.sampled_from(["tor", "torsf", "telegram"])


@given(
    st.dictionaries(st.tuples(st.integers(0, 3), COUNTRIES, TESTS), st.integers(1, 90), max_size=30),
    st.sets(COUNTRIES),
    st.sets(TESTS, min_size=1),
)
def test_jumping_through_a_day_misses_no_file(folders, countries, tests):
    keys = {
        f"raw/20260101/{hour:02}/{country}/{test}/{number}.tar.gz": country in (countries or {country})
        and test in tests
        for (hour, country, test), count in folders.items()
        for number in range(count)
    }
    assert sorted(Pages(keys).files(countries, tests)) == sorted(key for key in keys if keys[key])


def test_a_crowded_day_costs_no_more_for_many_tests_and_lists_few_keys():
    codes = [first + second for first in "ACIR" for second in "ABCDEFGHIJKLMNOPQRSTUVWXY"]
    tests = ["psiphon", "signal", "telegram", "tor", "webconnectivity"]
    pages = Pages(
        f"raw/20260101/{hour:02}/{code}/{test}/0.{kind}.gz"
        for hour in range(24)
        for code in codes
        for test in tests
        for kind in ("jsonl", "tar")
    )
    assert len(pages.files(["CN", "IR", "RU"], tests)) == 24 * 3 * 5
    assert pages.requests <= 24 * 3 and pages.listed < len(pages.keys) / 5
