import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from math import nan

import pytest
from msgspec.structs import replace
from numpy.testing import assert_array_equal

from blocksight.core.errors import InvalidInputError
from blocksight_transformer.history import HistoryError, open_history, sqlite_expiry, sqlite_store
from support.observations import observation, observations

DAY = 86_400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.db"


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def exchange(path, rows):
    with closing(open_history(str(path))) as history:
        return history.exchange(rows)


def set_clock_ahead(monkeypatch, days):
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9 + days * DAY)


def test_it_survives_a_restart_and_holds_no_text(path):
    exchange(path, observations(3, 1, domain="private.example"))
    assert_array_equal(exchange(path, [observation(2, domain="private.example")]), [[1, nan, 0]])
    assert b"private" not in path.read_bytes()


WRITER = """
import sys
from support.observations import observations
from blocksight_transformer.history import open_history

history = open_history(sys.argv[1])
for _ in range(5000):
    history.exchange(observations(50, 1))
    print(flush=True)
"""


def test_kill_9_amid_two_writing_processes_leaves_whole_batches(path):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, path], stdout=subprocess.PIPE, env=environment)
        for _ in range(2)
    ]
    try:
        assert all(writer.stdout.readline() for writer in writers for _ in range(20))
    finally:
        for writer in writers:
            writer.kill()
            writer.communicate()
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    [(rows,)] = sql(path, "SELECT count(*) FROM seen")
    assert rows >= 1000 and rows % 50 == 0
    assert sql(path, "SELECT total FROM tallies") == [(rows,)] * 5


def test_a_day_goes_when_nothing_has_been_written_to_it_for_long(path, monkeypatch):
    kept = observations(3, 20, domain="kept.example")
    with closing(open_history(str(path))) as history:
        history.exchange([observation(1, domain=f"{number}.example") for number in range(500)] + kept)
        set_clock_ahead(monkeypatch, 20)
        history.exchange(kept[:1])
        set_clock_ahead(monkeypatch, 40)
        for _ in range(1100):
            history.record([])
        assert sql(path, "SELECT count(*) FROM seen") == [(3,)]
        assert sql(path, "SELECT count(*) FROM tallies") == [(5,)]
        assert sql(path, "SELECT count(*) FROM days") == [(1,)]
        assert_array_equal(history.exchange([observation(21, domain="kept.example")]), [[1, nan, 0]])


def test_a_half_swept_day_that_is_written_again_counts_each_row_once(path):
    countries = ["IT", "FR", "IR", "CN", "US", "RU", "DE", "BR"]
    rows = [observation(1, verdict, cc=cc) for cc in countries for verdict in ("ok", "blocked")]
    exchange(path, rows)
    with closing(sqlite3.connect(path)) as database, database:
        for _ in range(512):
            sqlite_expiry._sweep_slice(database, cutoff=time.time() + 1)
    assert 0 < sql(path, "SELECT count(*) FROM seen")[0][0] < len(rows)
    exchange(path, rows)
    assert sql(path, "SELECT total FROM tallies") == [(1 << 32 | 2,)] * 5 * len(countries)


def test_a_path_that_cannot_be_used_fails_each_batch_until_it_can(tmp_path):
    obstacle = tmp_path / "folder"
    obstacle.write_text("a file")
    with closing(open_history(str(obstacle / "history.db"))) as history:
        with pytest.raises(HistoryError, match="cannot be used"):
            history.exchange([observation(1)])
        obstacle.unlink()
        assert history.exchange([observation(1), observation(2)])[1, 0] == 1


def test_a_corrupt_file_is_left_as_it_is(path):
    path.write_bytes(junk := b"not a database\n" * 100)
    with pytest.raises(HistoryError, match="not a database"):
        exchange(path, [observation(1)])
    assert path.read_bytes() == junk


def test_a_lock_held_by_another_program_costs_a_bounded_wait(path, monkeypatch):
    monkeypatch.setattr(sqlite_store, "LOCK_WAIT_SECONDS", 0.05)
    with closing(open_history(str(path))) as history, closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(HistoryError, match="locked"):
            history.exchange([observation(1)])
        other.rollback()
        time.sleep(0.06)
        assert history.exchange([observation(1), observation(2)])[1, 0] == 1


def test_a_newer_format_is_refused(path):
    exchange(path, [observation(1)])
    sql(path, "PRAGMA user_version = 2")
    with pytest.raises(InvalidInputError, match=r"format 2.*upgrade"):
        open_history(str(path))


def test_another_database_and_a_folder_are_refused(path):
    sql(path, "CREATE TABLE theirs (x)")
    before = path.read_bytes()
    with pytest.raises(InvalidInputError, match="another program"):
        open_history(str(path))
    assert path.read_bytes() == before
    with pytest.raises(InvalidInputError, match="is a folder"):
        open_history(str(path.parent))


def test_none_is_no_store():
    assert open_history("none") is None


def test_the_stored_keys_are_those_of_format_1(path):
    row = replace(observation(1, "blocked"), identity=bytes(range(8)))
    exchange(path, [row])
    assert sql(path, "SELECT key FROM seen UNION ALL SELECT sum(key >> 16) FROM tallies") == [
        (2373022632867333639,),
        # The four tallies of the first release, and the site's on its network.
        (192391460720587 + 47901419920883,),
    ]


def test_a_held_store_forgets_what_came_after_its_last_commit(tmp_path):
    path = str(tmp_path / "history.db")
    with closing(open_history(path, held=True)) as history:
        history.record(observations(3, 1))
        history.commit()
        history.record(observations(3, 1, "blocked"))
        assert history.exchange([observation(2)])[0, 2] == 0.5
    with closing(open_history(path)) as history:
        assert history.exchange([observation(2)])[0, 2] == 0
