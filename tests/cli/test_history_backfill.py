import gzip
import json
import subprocess
import sys
from contextlib import closing

import pytest

from blocksight_transformer.history import open_history
from support.observations import observation
from support.valkey import PASSWORD, valkey
from support.workers import measurement


def backfill(*arguments):
    command = [sys.executable, "-c", "from blocksight.cli.main import main; main()", "history", "backfill"]
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture
def archive(tmp_path):
    where = {"probe_cc": "IT", "probe_asn": "AS1", "measurement_start_time": "2016-03-01 10:00:00"}
    rows = [measurement(str(number), test_runtime=number, **where) for number in range(1200)]
    rows += [{}, measurement(**where | {"probe_cc": "ZZ"})]
    path = tmp_path / "rows.jsonl.gz"
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    return path


def features_of_the_next_day(store):
    with closing(open_history(str(store))) as history:
        return history.exchange([observation(2, domain="news.example")])[0].tolist()


def test_it_fills_a_file_and_goes_on_past_a_missing_one(archive, tmp_path):
    done = backfill(tmp_path / "absent\x1b[2J.jsonl", archive, "--history", tmp_path / "h.db")
    assert done.returncode == 1
    assert "absent" in done.stderr and "\x1b" not in done.stderr
    assert "1,200 of 1,202 rows are in history; 1 were unreadable" in done.stdout
    assert features_of_the_next_day(tmp_path / "h.db") == [1, 1, 1]


def test_it_fills_a_valkey_and_fails_clearly_without_one(archive, tmp_path):
    with valkey(tmp_path) as server:
        assert backfill(archive, "--history", server.url).returncode == 0
        assert features_of_the_next_day(server.url) == [1, 1, 1]
    done = backfill(archive, "--history", server.url)
    assert done.returncode == 1
    assert "cannot be used" in done.stderr and PASSWORD not in done.stderr


def test_a_store_that_does_not_last_is_refused(archive):
    assert "a store that lasts" in backfill(archive, "--history", "memory").stderr
