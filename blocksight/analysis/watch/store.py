"""The watcher's results: a Parquet file for each day of measurement."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from operator import attrgetter
from pathlib import Path

import pyarrow
import pyarrow.parquet

from blocksight.core.batches import batched
from blocksight.core.errors import InvalidInputError
from blocksight.core.files.sources import Source
from blocksight.core.result import Result
from blocksight.core.results.write import arrow_table, replacing
from blocksight.core.times import measurement_time

# Not the uid, which only some copies of a measurement have.
_IDENTITY = ("report_id", "input", "measurement_start_time", "probe_cc", "probe_asn", "domain")
_BATCH_ROWS = 50_000
_UNDATED = "undated"


class ResultStore:
    """Adding a result again changes nothing. So after a crash or a fault, a file is simply read again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, results: Iterable[Result], first_day: date) -> Counter[str]:
        """Leaves out those from before `first_day`. Returns the verdicts of the results that were new."""
        verdicts: Counter[str] = Counter()
        for batch in batched(results, _BATCH_ROWS):
            by_day = defaultdict(list)
            tomorrow = datetime.now(UTC).date() + timedelta(days=1)
            for result in batch:
                time = measurement_time(result.measurement_start_time)
                if time is None or time.date() >= first_day:
                    by_day[time.date() if time and time.date() <= tomorrow else _UNDATED].append(result)
            for day, own in by_day.items():
                verdicts.update(each.verdict for each in _merge(own, self._folder / f"{day}.parquet"))
        return verdicts

    def sources(self) -> list[Source]:
        """Their names go into the report page, which is published, so they leave out the state's path."""
        return [Source(str(path), f"results/{path.name}") for path in sorted(self._folder.glob("*.parquet"))]

    def keep_latest(self, days: int) -> date | None:
        """Counts days that have results, so that one wrong clock cannot expire the rest.

        Returns the first day kept, if any was removed.
        """
        paths = sorted(self._folder.glob("????-??-??.parquet"))
        if len(paths) <= days:
            return None
        for path in [*paths[:-days], self._folder / f"{_UNDATED}.parquet"]:
            path.unlink(missing_ok=True)
        return date.fromisoformat(paths[-days].stem)


def _merge(results: list[Result], path: Path) -> list[Result]:
    stored = _read(path)
    unmatched = Counter(zip(*(stored[name].to_pylist() for name in _IDENTITY), strict=True))
    new = []
    for result, identity in zip(results, map(attrgetter(*_IDENTITY), results), strict=True):
        if unmatched[identity]:
            unmatched[identity] -= 1
        else:
            new.append(result)
    if new:
        merged = pyarrow.concat_tables([stored, arrow_table(new)], promote_options="default")
        with replacing(path) as scratch, scratch.open("wb") as stream:
            pyarrow.parquet.write_table(merged, stream)
    return new


def _read(path: Path) -> pyarrow.Table:
    if not path.exists():
        return arrow_table([])
    try:
        with path.open("rb") as stream:
            return pyarrow.parquet.ParquetFile(stream).read()
    except pyarrow.ArrowInvalid:
        raise InvalidInputError(f"{path} is damaged; restore or delete it") from None
