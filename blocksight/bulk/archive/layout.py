"""Where the bucket keeps the files of a country, a test and a time."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta

from blocksight.bulk.events import BadRow, Event
from blocksight.core.result import Result, Subject
from blocksight_transformer.observation import Observation, Unreadable
from blocksight_transformer.reading import USUAL_TEST

_FIRST_DAY = date(2012, 1, 1)
# OONI changed from a folder a day to a folder an hour. These two days have both.
_FIRST_HOURLY_DAY, _LAST_DAILY_DAY = date(2020, 10, 20), date(2020, 10, 21)


def tomorrow() -> date:
    return datetime.now(UTC).date() + timedelta(days=1)


def prefixes(
    countries: Collection[str], tests: Collection[str], since: date, until: date | None
) -> list[str]:
    """The folders from `since` up to but not including `until` (days or UTC times), in time order."""
    folders = sorted((cc, test.replace("_", "")) for cc in countries for test in tests or [USUAL_TEST])
    hour = max(_moment(since), _moment(_FIRST_DAY)).replace(minute=0, second=0, microsecond=0)
    end = min(_moment(until or date.max), _moment(tomorrow()))
    found: dict[str, None] = {}
    while hour < end:
        if hour.date() <= _LAST_DAILY_DAY:
            found.update((f"jsonl/{test}/{cc}/{hour:%Y%m%d}/", None) for cc, test in folders)
        if hour.date() >= _FIRST_HOURLY_DAY:
            found.update((f"raw/{hour:%Y%m%d/%H}/{cc}/{test}/", None) for cc, test in folders)
        hour += timedelta(hours=1)
    return list(found)


def prefix_of(key: str) -> str:
    return "/".join(key.split("/")[: 5 if key.startswith("raw/") else 4]) + "/"


def _moment(when: date) -> datetime:
    moment = when if isinstance(when, datetime) else datetime.combine(when, time())
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class Overlap:
    """On the days that both layouts cover, leaves out each row that the other layout has already given."""

    def __init__(self) -> None:
        self._unmatched: dict[bool, Counter[int]] = {True: Counter(), False: Counter()}
        self.repeats = 0

    def new_events(self, key: str, events: Iterable[Event]) -> Iterable[Event]:
        hourly = key.startswith("raw/")
        day = date.fromisoformat(key.split("/")[1 if hourly else 3])
        return (
            self._without_repeats(events, hourly) if _FIRST_HOURLY_DAY <= day <= _LAST_DAILY_DAY else events
        )

    def _without_repeats(self, events: Iterable[Event], hourly: bool) -> Iterator[Event]:
        ours, theirs = self._unmatched[hourly], self._unmatched[not hourly]
        held: list[Event] = []
        for event in events:
            held.append(event)
            if isinstance(event, BadRow):
                continue  # It stays or goes with the row that follows it.
            identity = _identity(event)
            if identity is not None and theirs[identity]:
                theirs[identity] -= 1
                self.repeats += 1
            else:
                ours.update([] if identity is None else [identity])
                yield from held
            held.clear()


def _identity(event: Event) -> int | None:
    """Not the uid, which only some copies of a row have."""
    row = event.subject if isinstance(event, Observation | Unreadable) else event
    if not isinstance(row, Subject | Result) or not row.measurement_start_time:
        return None
    return hash((row.report_id, row.input, row.measurement_start_time, row.probe_asn, row.test_name))
