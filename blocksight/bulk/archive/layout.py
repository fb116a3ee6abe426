"""Where the bucket keeps the files of a country, a test and a time."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from string import ascii_uppercase

from blocksight.bulk.events import BadRow, Event, identity
from blocksight.core.result import Result, Subject
from blocksight_transformer.observation import Observation, Unreadable
from blocksight_transformer.reading import USUAL_TEST

ANY_COUNTRY = "*"

_FIRST_DAY = date(2012, 1, 1)
# OONI changed from a folder a day to a folder an hour. These two days have both.
_FIRST_HOURLY_DAY, _LAST_DAILY_DAY = date(2020, 10, 20), date(2020, 10, 21)
_EVERY_CODE = [first + second for first in ascii_uppercase for second in ascii_uppercase]
_DAYS_LISTED_AT_ONCE = 32


def tomorrow() -> date:
    return datetime.now(UTC).date() + timedelta(days=1)


def prefixes(
    countries: Collection[str], tests: Collection[str], since: date, until: date | None
) -> list[str]:
    """The folders from `since` up to but not including `until` (days or UTC times), in time order.

    With no countries, every country's.
    """
    names = sorted(test.replace("_", "") for test in tests or [USUAL_TEST])
    daily = [(cc, test) for cc in sorted(countries) or _EVERY_CODE for test in names]
    hourly = [(cc, test) for cc in sorted(countries) or [ANY_COUNTRY] for test in names]
    hour = max(_moment(since), _moment(_FIRST_DAY)).replace(minute=0, second=0, microsecond=0)
    end = min(_moment(until or date.max), _moment(tomorrow()))
    found: dict[str, None] = {}
    while hour < end:
        day = f"{hour:%Y%m%d}"
        if hour.date() <= _LAST_DAILY_DAY:
            found.update((f"jsonl/{test}/{cc}/{day}/", None) for cc, test in daily)
        if hour.date() >= _FIRST_HOURLY_DAY:
            found.update((f"raw/{day}/{hour:%H}/{cc}/{test}/", None) for cc, test in hourly)
        hour += timedelta(hours=1)
    return list(found)


def spans(since: date, until: date | None) -> Iterator[tuple[date, date]]:
    day, end = max(since, _FIRST_DAY), min(until or date.max, tomorrow())
    while day < end:
        yield day, (day := min(day + timedelta(days=_DAYS_LISTED_AT_ONCE), end))


def shared_start(prefix: str) -> tuple[str, ...]:
    """Equal for the folders of one day whose keys lie close together."""
    layout, first, _, day, *_ = prefix.split("/")
    return (first,) if layout == "raw" else (first, day)


def prefixes_of(key: str) -> list[str]:
    """The names under which `prefixes` can ask for this file."""
    *folders, name = key.split("/")
    if not name:
        return []
    if not key.startswith("raw/"):
        return ["/".join([*folders[:4], ""])]
    return ["/".join([*folders[:5], ""]), "/".join([*folders[:3], ANY_COUNTRY, *folders[4:5], ""])]


def in_both_layouts(key: str) -> bool:
    day = date.fromisoformat(key.split("/")[1 if key.startswith("raw/") else 3])
    return _FIRST_HOURLY_DAY <= day <= _LAST_DAILY_DAY


def _moment(when: date) -> datetime:
    moment = when if isinstance(when, datetime) else datetime.combine(when, time())
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class Overlap:
    """On the days that both layouts cover, leaves out each row that the other layout has already given."""

    def __init__(self) -> None:
        self._unmatched: dict[bool, Counter[int]] = {True: Counter(), False: Counter()}
        self.repeats = 0

    def new_events(self, key: str, events: Iterable[Event]) -> Iterator[Event]:
        hourly = key.startswith("raw/")
        ours, theirs = self._unmatched[hourly], self._unmatched[not hourly]
        held: list[Event] = []
        for event in events:
            held.append(event)
            if isinstance(event, BadRow):
                continue  # It stays or goes with the row that follows it.
            row = _identity(event)
            if row is not None and theirs[row]:
                theirs[row] -= 1
                self.repeats += 1
            else:
                ours.update([] if row is None else [row])
                yield from held
            held.clear()


def _identity(event: Event) -> int | None:
    row = event.subject if isinstance(event, Observation | Unreadable) else event
    if not isinstance(row, Subject | Result) or not row.measurement_start_time:
        return None
    return hash(identity(row))
