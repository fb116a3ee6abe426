import gzip
import os
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pandas
import psutil
import pytest
import trustme

import blocksight
from blocksight.core.ports import free_ports
from blocksight_transformer.pages.model import BUNDLED_PAGE_MODEL
from support.bucket import local_bucket
from support.commands import BLOCKSIGHT, parse, run
from support.dask import dask_cluster, without_blocksight
from support.history_rows import rows_with_a_past
from support.packing import json_lines
from support.polling import wait_until

pytestmark = pytest.mark.usefixtures("bucket")

ROWS = [row | {"measurement_uid": f"u{n}"} for n, row in enumerate(rows_with_a_past(1500, ["IR"]))]
SPAN = ["--country", "IR", "--since", "2026-01-01", "--until", "2026-01-02"]


@pytest.fixture(scope="module")
def stocked():
    with local_bucket() as bucket:
        bucket.keys = [
            bucket.put_hour(f"202601010{n}", "IR", ROWS[250 * n : 250 * (n + 1)]) for n in range(6)
        ]
        yield bucket


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, stocked):
    safe = {"AWS_ENDPOINT_URL_S3": stocked.url, "AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "127.0.0.1"}
    with dask_cluster(tmp_path_factory.mktemp("cluster"), env=safe) as cluster:
        cluster.workers = [cluster.add_worker(), cluster.add_worker()]
        yield cluster


@pytest.fixture(scope="module")
def expected():
    results = blocksight.classify(ROWS)
    assert results != blocksight.classify(ROWS, history="none")
    return results


def fetch(cluster, **options):
    return blocksight.classify_archive("IR", "2026-01-01", "2026-01-02", cluster=cluster.address, **options)


@contextmanager
def held_at(bucket, number, *flags):
    """A run that waits for one file, having saved those before it."""
    bucket.faults = {bucket.keys[number]: [held := threading.Event()]}
    state = Path(os.environ["XDG_STATE_HOME"])
    with subprocess.Popen([BLOCKSIGHT, "classify", *SPAN, *flags], stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: len(list(state.glob("*/resume/*/[0-9a-f]*"))) == number, "files to be saved")
            wait_until(lambda: bucket.fetched[bucket.keys[number]], "the held file to be asked for")
            yield process
        finally:
            process.kill()
            held.set()


def connects_to(process, bucket):
    port = int(bucket.url.rpartition(":")[2])
    connections = psutil.Process(process.pid).connections()
    return any(each.status == "ESTABLISHED" and each.raddr.port == port for each in connections)


def uids_and_scores(rows):
    return sorted((row.measurement_uid, row.probability) for row in rows)


def test_workers_fetch_the_files_and_the_results_are_one_machines(cluster, bucket, expected, monkeypatch):
    monkeypatch.delattr("blocksight.bulk.archive.bucket.Bucket.download")
    assert list(fetch(cluster)) == expected
    assert sorted(bucket.fetched.elements()) == bucket.keys


def test_a_killed_worker_loses_and_repeats_nothing(cluster, bucket, expected, tmp_path):
    with held_at(bucket, 3, "--cluster", cluster.address, "-o", f"{tmp_path}/set/") as process:
        wait_until(lambda: sum(connects_to(each, bucket) for each in cluster.workers) == 1, "one download")
        [busy] = [worker for worker in cluster.workers if connects_to(worker, bucket)]
        busy.kill()
        assert process.wait() == 0
    cluster.workers = [*(worker for worker in cluster.workers if worker is not busy), cluster.add_worker()]
    assert uids_and_scores(pandas.read_parquet(tmp_path / "set").itertuples()) == uids_and_scores(expected)


def test_a_killed_client_resumes(cluster, bucket, expected, tmp_path):
    with held_at(bucket, 3, "--cluster", cluster.address, "-o", tmp_path / "r.csv") as process:
        assert not [each for each in psutil.Process(process.pid).connections() if each.status == "LISTEN"]
    bucket.reset()
    assert list(fetch(cluster, s3_endpoint=bucket.url)) == expected
    assert not set(bucket.fetched) & set(bucket.keys[:3])


def test_a_vanished_file_is_named_and_the_rest_are_kept(cluster, bucket, tmp_path):
    bucket.faults = {bucket.keys[1]: ["404 Not Found"]}
    results = []
    with pytest.raises(blocksight.DamagedFilesError, match=f"{bucket.keys[1]}: the bucket lists it"):
        results.extend(fetch(cluster, keep=tmp_path / "kept"))
    assert len(results) == 1250 and (tmp_path / "kept" / bucket.keys[0]).exists()


def test_files_models_and_fingerprints_reach_the_workers(cluster, shared_data, tmp_path):
    (tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(json_lines(ROWS[:200]))[:-9])
    # Protobuf takes a repeated field, which gives the model another version.
    (tmp_path / "pages.onnx").write_bytes(BUNDLED_PAGE_MODEL.read_bytes() + b"\x32\x01x")
    files = ["cut.jsonl.gz", shared_data / "censoring", shared_data / "reports"]
    flags = ["--fingerprints", shared_data / "fingerprints", "--page_model", "pages.onnx"]
    here, there = (
        run("classify", *files, *flags, *where, status=1, cwd=tmp_path)
        for where in (["--jobs", 1], ["--cluster", cluster.address])
    )
    assert here[0] == there[0] and here[1].splitlines()[1:] == there[1].splitlines()[1:]
    assert "cut.jsonl.gz: after line" in there[1] and any(line["fingerprint"] for line in parse(there[0]))


def test_a_pipe_is_refused(cluster):
    with pytest.raises(blocksight.BlocksightError, match="cannot read standard input"):
        list(blocksight.classify_paths("-", cluster=cluster.address))


def test_a_worker_without_this_blocksight_is_refused(cluster, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("blocksight.bulk.cluster.build_name", lambda: "9.9")
        with pytest.raises(
            blocksight.BlocksightError, match=r"has blocksight 0\.\S+, and this machine has 9.9"
        ):
            list(fetch(cluster))
    stranger = cluster.add_worker(without_blocksight(tmp_path))
    try:
        with pytest.raises(blocksight.BlocksightError, match=r"the worker tcp://\S+ has no blocksight"):
            list(fetch(cluster))
    finally:
        stranger.kill()


@pytest.mark.parametrize("address", ["", "nosuch://here", "tcp://127.0.0.1:{port}"])
def test_a_wrong_address_is_a_plain_error(address):
    import dask

    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
        pytest.raises(blocksight.BlocksightError, match="scheduler"),
    ):
        list(blocksight.classify_paths("examples", cluster=address.format(port=free_ports(1)[0])))


def test_a_tls_scheduler_serves_only_its_own_and_its_loss_is_named(bucket, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "other.pem")
    tls = {"CA_FILE": "ca.pem", **{f"{role}__CERT": "own.pem" for role in ("SCHEDULER", "WORKER", "CLIENT")}}
    env = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(tmp_path / file) for name, file in tls.items()}
    stranger = {
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": str(tmp_path / "other.pem"),
        "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s",
    }
    with dask_cluster(tmp_path, "tls", env) as cluster, pytest.MonkeyPatch.context() as patch:
        cluster.add_worker()
        flags = ["--cluster", cluster.address, "-o", tmp_path / "r.csv"]
        assert "cannot reach" in run("classify", *SPAN, *flags, status=1, env=os.environ | env | stranger)[1]
        for name, value in (env | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "5s"}).items():
            patch.setenv(name, value)
        with held_at(bucket, 2, *flags) as process:
            cluster.scheduler.kill()
            errors = process.communicate()[1].decode()
    assert process.returncode == 1 and "scheduler is gone" in errors and "Traceback" not in errors
