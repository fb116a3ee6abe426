"""The watcher's results, and what the detector finds in them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time
from pathlib import Path

from blocksight.analysis.incidents import DEFAULT_SENSITIVITY, Clue, Findings, Hour, Incident
from blocksight.analysis.incidents.votes import DAY, moment
from blocksight.analysis.watch import lookups
from blocksight.analysis.watch.replay import Known, Replay
from blocksight.core.batches import batched
from blocksight.core.files.sources import Source
from blocksight.core.result import Result
from blocksight.core.results.write import arrow_table

_BATCH_ROWS = 50_000
# Towards the days to keep, a day counts if it has this many rows, or this share of the busiest day's.
_FULL_DAY_ROWS, _FULL_DAY_SHARE = 100, 0.25


class ResultStore:
    """Adding a result again changes nothing. So after a crash or a fault, a file is simply read again."""

    def __init__(self, folder: Path, private: Path | None = None) -> None:
        """`private` is for the detector's checkpoints."""
        self._replay = Replay(folder, private or folder.parent / ".watch" / "detector")
        self._files = self._replay.files

    def add(
        self, results: Iterable[Result], first_day: date, received: datetime | None = None
    ) -> Counter[str]:
        """Leaves out those from before `first_day`. Returns the verdicts of the results that were new.

        A result that is dated after `received`, by default now, is kept but stays undated.
        """
        verdicts: Counter[str] = Counter()
        since = int(datetime.combine(first_day, time(), UTC).timestamp())
        for batch in batched(results, _BATCH_ROWS):
            now = datetime.now(UTC)
            new = self._files.add(arrow_table(batch), since, min(received or now, now))
            verdicts.update(new["verdict"].to_pylist())
        return verdicts

    @property
    def pending(self) -> bool:
        """Whether there are results to examine."""
        return self._replay.pending

    def examine(
        self,
        sensitivity: float = DEFAULT_SENSITIVITY,
        heard_until: datetime | None = None,
        labels: Sequence[Path] = (),
        known: Known = lambda since: (),
    ) -> Findings:
        """`heard_until` is for current data: the time by which every result should have arrived.

        A block that no new result touches is given as it is in `known`.
        """
        return self._replay.examine(sensitivity, heard_until, labels, known)

    def settle(self) -> None:
        """Call once the findings are saved. Until then a restart finds them again."""
        self._replay.settle()

    def hourly(self, incidents: Sequence[Incident], since: datetime | None = None) -> dict[str, list[Hour]]:
        """By id, from two days before each incident to two days after it."""
        return lookups.hourly(self._files, incidents, since)

    def clues(self, incidents: Sequence[Incident], since: datetime | None = None) -> dict[str, list[Clue]]:
        return lookups.clues(self._files, incidents, since)

    def sources(self) -> list[Source]:
        """In the order of time. Their names are published, so they leave out the state's path."""
        return [Source(str(file.path), f"results/{file.path.name}") for file in self._files.files()]

    def keep_latest(self, days: int) -> date | None:
        """Counts only days with a fair number of results, so that wrong clocks cannot expire the rest.

        Returns the first day kept, if any was removed.
        """
        rows: Counter[int] = Counter()
        for hour, count in self._files.rows_by_hour().items():
            rows[hour - hour % DAY] += count
        enough = min(_FULL_DAY_ROWS, _FULL_DAY_SHARE * max(rows.values(), default=0))
        full = sorted(day for day, count in rows.items() if count >= enough)
        if len(full) <= days:
            return None
        self._replay.expire(full[-days])
        return moment(full[-days]).date()
