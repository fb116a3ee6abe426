"""The watcher's results as Parquet files, by day of measurement.

A busy day goes on in `DAY.2.parquet` and so on, so that adding a result never rewrites much. Each file's
footer counts its rows by hour, which tells a reader what to skip.
"""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import duckdb
import msgspec
import numpy as np
import pyarrow
import pyarrow.compute
import pyarrow.parquet
from numpy.typing import NDArray

from blocksight.analysis.database.times import PLAIN_TIME, RECEIVED, possible_time
from blocksight.analysis.incidents.votes import DAY, HOUR, moment
from blocksight.core.errors import InvalidInputError
from blocksight.core.results.write import arrow_table, replacing

UNDATED = -DAY
"""The time of a row that has none, or none that can be true."""
Times = NDArray[np.int64]

# Not the uid, which only some copies of a measurement have.
_IDENTITY = ["report_id", "input", "measurement_start_time", "probe_cc", "probe_asn", "domain"]
_TIME_COLUMNS = ["measurement_start_time", "measurement_uid"]
_FILE_ROWS = 25_000
# Rows can claim any date. Only so many days with few rows get a file, and the others share one.
_FEW_ROWS, _MOST_THIN_DAYS = 100, 31
_OTHER_DAYS, _NO_DAY = "other-days", "undated"
_HOURS_KEY = b"blocksight.rows_by_hour.1"


class DayFile(NamedTuple):
    path: Path
    group: str
    """The day, or the name of the rows that have none of their own."""
    number: int
    inode: int
    hours: dict[int, int]
    """Its rows, by the start of their hour."""


class DayFiles:
    def __init__(self, folder: Path, before_change: Callable[[Times], None]) -> None:
        """`before_change` is given the times of the rows that are about to be written."""
        self._folder, self._before_change = folder, before_change
        self._known: dict[str, DayFile] = {}
        self._connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})

    def files(self) -> list[DayFile]:
        """In the order of time. Other files, such as an earlier release's, are taken in first."""
        # Files are replaced and never changed, so one with the same inode need not be opened again.
        inodes = (
            {each.name: each.inode() for each in os.scandir(self._folder)} if self._folder.exists() else {}
        )
        self._known = {name: file for name, file in self._known.items() if inodes.get(name) == file.inode}
        new = [
            self._folder / name for name in sorted(inodes.keys() - self._known) if name.endswith(".parquet")
        ]
        unsorted = [path for path in new if not self._index(path)]
        unsorted = [path.rename(path.with_name(f"unsorted-{uuid4().hex}.parquet")) for path in unsorted]
        for path in unsorted:
            with _opened(path) as file:
                for batch in file.iter_batches(2 * _FILE_ROWS):
                    self._add(pyarrow.Table.from_batches([batch]), UNDATED, datetime.now(UTC))
            path.unlink()
        return sorted(
            self._known.values(), key=lambda each: (each.group[0].isdigit(), each.group, each.number)
        )

    def rows_by_hour(self) -> Counter[int]:
        rows: Counter[int] = Counter()
        for file in self.files():
            rows.update(file.hours)
        del rows[UNDATED]
        return rows

    def add(self, table: pyarrow.Table, since: int, received: datetime) -> pyarrow.Table:
        """Leaves out rows from before `since`. Returns those that were new."""
        self.files()
        return self._add(table, since, received)

    def read(self, hours: Collection[int], columns: list[str] | None = None) -> Iterator[pyarrow.Table]:
        """The rows of those hours, a file at a time, with their time in the further column `second`."""
        for file in self.files():
            if wanted := [hour for hour in file.hours if hour in hours]:
                table = _read(file.path, columns and list(dict.fromkeys([*columns, *_TIME_COLUMNS])))
                times = self._times(table)
                yield table.append_column("second", [times]).filter(np.isin(times - times % HOUR, wanted))

    def remove_before(self, since: int) -> None:
        """The undated rows go too."""
        for file in self.files():
            if max(file.hours) < since:
                file.path.unlink()
            elif min(file.hours) < since:
                table = _read(file.path)
                times = self._times(table)
                self._write(file.path, table.filter(times >= since), times[times >= since])

    def _add(self, table: pyarrow.Table, since: int, received: datetime) -> pyarrow.Table:
        table = _complete(table)
        times = self._times(table)
        if any(ahead := self._times(table, received) == UNDATED):
            times = np.where(ahead, UNDATED, times)
        keep = self._are_new(table, times) & ((times >= since) | (times == UNDATED))
        table, times = table.filter(keep), times[keep]
        if len(times):
            self._before_change(times[times != UNDATED])
        groups = self._groups(times)
        for group in np.unique(groups):
            places = np.flatnonzero(groups == group)
            places = places[times[places].argsort(kind="stable")]
            self._append(str(group), table.take(places), times[places])
        return table

    def _times(self, table: pyarrow.Table, latest: datetime | None = None) -> Times:
        time = possible_time("time", "received", latest or datetime.now(UTC) + timedelta(days=1))
        rows = self._connection.from_arrow(table.select(_TIME_COLUMNS)).set_alias("stored")
        rows = rows.select(f"{PLAIN_TIME} AS time, {RECEIVED} AS received")
        return np.asarray(rows.select(f"coalesce(epoch({time})::BIGINT, {UNDATED}) AS t").fetchnumpy()["t"])

    def _are_new(self, table: pyarrow.Table, times: Times) -> NDArray[np.bool_]:
        """Two equal rows in one batch are two measurements, so stored rows are paired off with them."""
        hours, texts = {UNDATED, *(times - times % HOUR).tolist()}, table["measurement_start_time"].unique()
        unmatched: Counter[tuple[object, ...]] = Counter()
        for file in self._known.values():
            if not hours.isdisjoint(file.hours):
                stored = _read(file.path, _IDENTITY)
                unmatched.update(_identities(stored.filter(pyarrow.compute.is_in(stored[2], texts))))
        are_new = np.ones(len(table), bool)
        for place, identity in enumerate(_identities(table) if unmatched else ()):
            if unmatched[identity]:
                unmatched[identity] -= 1
                are_new[place] = False
        return are_new

    def _groups(self, times: Times) -> NDArray[np.str_]:
        days, day_of_row, counts = np.unique(times // DAY, return_inverse=True, return_counts=True)
        own: Counter[str] = Counter()
        shared: Counter[int] = Counter()
        for file in self._known.values():
            own[file.group] += sum(file.hours.values())
            for hour, rows in file.hours.items() if file.group == _OTHER_DAYS else ():
                shared[hour // DAY] += rows
        room = _MOST_THIN_DAYS - sum(rows < _FEW_ROWS for rows in own.values())
        names = [_OTHER_DAYS] * len(days)
        for place in np.argsort(-counts, kind="stable"):
            day, rows = int(days[place]), counts[place]
            name = _NO_DAY if day < 0 else date.isoformat(moment(day * DAY))
            if day < 0 or name in own or rows + shared[day] >= _FEW_ROWS:
                names[place] = name
            elif room > 0:
                names[place], room = name, room - 1
        return np.array(names, str)[day_of_row]

    def _append(self, group: str, table: pyarrow.Table, times: Times) -> None:
        last = max(
            (f for f in self._known.values() if f.group == group), key=lambda f: f.number, default=None
        )
        number = last.number + 1 if last else 1
        if last and sum(last.hours.values()) < _FILE_ROWS // 4:
            stored, number = _read(last.path), last.number
            before = np.full(len(stored), UNDATED) if group == _NO_DAY else self._times(stored)
            table = pyarrow.concat_tables([stored, table], promote_options="default")
            times = np.concatenate([before, times])
        for more, start in enumerate(range(0, len(table), _FILE_ROWS)):
            name = f"{group}.parquet" if number + more == 1 else f"{group}.{number + more}.parquet"
            self._write(
                self._folder / name, table.slice(start, _FILE_ROWS), times[start : start + _FILE_ROWS]
            )

    def _write(self, path: Path, table: pyarrow.Table, times: Times) -> None:
        hours = msgspec.json.encode(Counter((times - times % HOUR).tolist()))
        with replacing(path) as scratch, scratch.open("wb") as stream:
            pyarrow.parquet.write_table(table.replace_schema_metadata({_HOURS_KEY: hours}), stream)
        self._index(path)

    def _index(self, path: Path) -> bool:
        """Whether this class wrote the file."""
        with _opened(path) as file:
            footer = (file.metadata.metadata or {}).get(_HOURS_KEY)
        group, _, number = path.stem.partition(".")
        if footer and (number.isdecimal() or not number):
            hours = msgspec.json.decode(footer, type=dict[int, int])
            self._known[path.name] = DayFile(path, group, int(number or 1), path.stat().st_ino, hours)
        return path.name in self._known


def _identities(table: pyarrow.Table) -> Iterator[tuple[object, ...]]:
    return zip(*(table[name].to_pylist() for name in _IDENTITY), strict=True)


def _complete(table: pyarrow.Table) -> pyarrow.Table:
    """With the fields that an earlier release lacked."""
    return pyarrow.concat_tables([arrow_table([]), table], promote_options="permissive")


def _read(path: Path, columns: Sequence[str] | None = None) -> pyarrow.Table:
    with _opened(path) as file:
        return file.read(columns, use_threads=False)


@contextmanager
def _opened(path: Path) -> Iterator[pyarrow.parquet.ParquetFile]:
    try:
        with path.open("rb") as stream:
            yield pyarrow.parquet.ParquetFile(stream)
    except pyarrow.ArrowInvalid:
        raise InvalidInputError(f"{path} is damaged; restore or delete it") from None
