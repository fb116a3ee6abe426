"""However results reach a watcher's store, it keeps each once and finds what a batch run finds."""

import random
import shutil
from datetime import UTC, date, datetime, timedelta

import pandas
import pytest
from msgspec.structs import replace

import blocksight
from blocksight.analysis.watch import day_files, replay
from blocksight.analysis.watch.store import ResultStore
from blocksight.core.errors import InvalidInputError
from support.countries import SITES, at, country, day_of, run_of
from support.results import save


def fate(site, day, _):
    return "dns.bogon" * ((site == SITES[0] and 1 <= day < 2) or (site in SITES[1:3] and day >= 2.5))


ROWS = country(fate, days=5, sites=SITES[:6], reach=0.9)


class Follower:
    """Keeps a record as a watcher does, and starts anew for each round."""

    def __init__(self, folder):
        self.folder, self.record = folder / "results", {}

    def store(self):
        return ResultStore(self.folder, self.folder.with_name(".private"))

    def round(self, rows, **options):
        store = self.store()
        store.add(rows, date.min)
        found = store.examine(known=lambda since: self.record.values(), **options)
        over = [each for each in self.record.values() if found.since and each.end_detected_at]
        kept = [each for each in over if each.end_detected_at < found.since]
        self.record = {each.id: each for each in kept + found.incidents}
        store.settle()
        return found


@pytest.fixture
def follower(tmp_path):
    return Follower(tmp_path)


@pytest.fixture(scope="module")
def batch():
    found = blocksight.incidents(ROWS)
    assert [each.state for each in found] == ["ended", "ongoing", "ongoing"]
    return {each.id: each for each in found}


def test_rounds_with_late_and_repeated_rows_agree_with_a_batch(follower, batch, monkeypatch):
    monkeypatch.setattr(day_files, "_FILE_ROWS", 200)
    monkeypatch.setattr(replay, "_SLICE_ROWS", 700)
    chance = random.Random(1)
    arriving = sorted(ROWS, key=lambda row: day_of(row) + (chance.random() < 0.002) * chance.uniform(0, 2))
    since = [follower.round(arriving[max(n - 20, 0) : n + 370]).since for n in range(0, len(ROWS), 370)]
    assert follower.record == batch and since[-1] > at(1)
    assert len(pandas.read_parquet(follower.folder)) == len(ROWS)
    assert (follower.folder / "2024-03-02.2.parquet").exists()


def test_a_round_that_follows_the_last_reads_nothing_twice(follower, batch):
    first = [row for row in ROWS if float(row.run_id.rpartition("-")[2]) < 4.9]
    follower.round(first)
    found = follower.round(ROWS[len(first) :])
    assert found.since > at(day_of(first[-1])) and follower.record == batch
    again = follower.round([]).incidents
    assert len(again) == 2 and all(new is old for new, old in zip(again, found.incidents, strict=True))


def test_findings_come_again_until_they_are_settled(follower, batch):
    follower.store().add(ROWS, date.min)
    for _ in range(2):
        store = follower.store()
        assert store.pending and {each.id: each for each in store.examine().incidents} == batch
    store.settle()
    assert not follower.store().pending


def test_another_sensitivity_or_a_damaged_checkpoint_starts_again(follower, batch, tmp_path):
    follower.round(ROWS)
    assert follower.round([], sensitivity=0.5).since is None
    follower.round([])
    for path in (tmp_path / ".private").glob("*.checkpoint"):
        path.write_bytes(b"\0")
    assert follower.round([]).since is None and follower.record == batch


def test_very_late_rows_wait_for_the_next_long_replay(follower, batch, monkeypatch):
    monkeypatch.setattr(replay, "_CHEAP_ROWS", 0)
    late = [row for row in ROWS if 1.2 < day_of(row) < 1.25]
    follower.round([row for row in ROWS if row not in late])
    assert follower.round(late[:2]).since is None
    assert follower.round(late).since > at(4) and not follower.store().pending
    monkeypatch.setattr(replay, "_LONG_REPLAY_EVERY", 0)
    assert follower.store().pending
    follower.round([])
    assert follower.record == batch


def test_an_open_incident_outlasts_its_results(follower, batch):
    follower.round(ROWS)
    assert follower.store().keep_latest(1) == at(4).date()
    assert [source.name for source in follower.store().sources()] == ["results/2024-03-05.parquet"]
    assert follower.round([], sensitivity=0.999).since == at(4) and follower.record == batch


def test_a_few_rows_dated_ahead_expire_nothing(follower):
    follower.round(ROWS + [run_of({SITES[0]: ""}, 10 + day, "AS1", "fast")[0] for day in range(7)])
    assert follower.store().keep_latest(5) is None
    assert follower.store().keep_latest(4) == at(1).date()


def test_thousands_of_dates_make_few_files(follower, batch):
    strays = [run_of({SITES[5]: ""}, day, "AS1", "wrong")[0] for day in range(-1100, -20)]
    for part in (strays[:500], ROWS, strays):
        follower.round(part)
    assert len(list(follower.folder.iterdir())) < 40 and follower.record.keys() == batch.keys()
    assert len(pandas.read_parquet(follower.folder)) == len(ROWS) + len(strays)


def test_a_row_from_the_future_stays_undated_when_its_time_comes(follower):
    store = follower.store()
    ahead = run_of({SITES[0]: ""}, 9, "AS1", "fast")
    odd = replace(ahead[0], measurement_start_time="3/4/2026 6:43", measurement_uid="00000101")
    assert store.add([*ahead, odd], date.min, received=at(5)).total() == 2
    assert store.add(ahead, date.min).total() == 0
    assert [source.name for source in store.sources()] == ["results/undated.parquet"]
    assert follower.round(ROWS).newest < at(5)


def test_the_wall_clock_shows_an_outage_only_to_a_watcher_of_current_data(follower):
    shift = (datetime.now(UTC) - at(0)) / timedelta(days=1) - 6.5
    rows = [
        replace(row, measurement_start_time=f"{at(day_of(row) + shift):%F %T}")
        for row in country(days=6, sites=SITES[:1], runs_a_day=40)
    ]
    assert not follower.round(rows).incidents
    [outage] = follower.round([], heard_until=datetime.now(UTC) - timedelta(hours=2)).incidents
    assert (outage.kind, outage.state) == ("outage", "ongoing")


def test_the_day_files_of_an_earlier_release_are_taken_in_whole(follower, batch):
    follower.folder.mkdir()
    for day in range(5):
        path = save(follower.folder / f"{at(day):%F}.parquet", [r for r in ROWS if int(day_of(r)) == day])
        pandas.read_parquet(path).drop(columns=["fingerprint", "extent"]).to_parquet(path)
    shutil.copy(path, path.with_name("unsorted-1.parquet"))  # As a kill in the middle leaves it.
    follower.round([])
    assert follower.record == batch and len(pandas.read_parquet(follower.folder)) == len(ROWS)


def test_a_damaged_file_is_named(follower):
    follower.round(ROWS)
    (follower.folder / "2024-03-02.parquet").write_bytes(b"PAR1")
    with pytest.raises(InvalidInputError, match=r"2024-03-02\.parquet is damaged"):
        follower.round(ROWS)


def test_an_incidents_measurements_by_hour_and_their_clues(follower):
    first = follower.round(ROWS).incidents[0]
    hours, clues = follower.store().hourly([first])[first.id], follower.store().clues([first])[first.id]
    assert sum(hour.blocked for hour in hours) == first.evidence.blocked and hours[0].hour == at(0)
    assert (clues[0].field, clues[0].value, clues[0].count) == ("address", "10.0.0.1", first.evidence.blocked)
    assert follower.store().hourly([first], since=at(3))[first.id][0].hour == at(3)
