"""Time as the measurements tell it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from blocksight.analysis.database import Database

STALE_AFTER = timedelta(days=7)

_TRUSTED_SHARE, _AHEAD = 0.99, timedelta(days=90)


class Clock:
    def __init__(self, database: Database) -> None:
        hours = database.rows("""
            SELECT country, min(time) AS first, max(time), count(*) FROM context
            WHERE time IS NOT NULL AND verdict != 'error'
            GROUP BY country, date_trunc('hour', time) ORDER BY first
        """)
        self._openings: dict[str, list[datetime]] = defaultdict(list)
        for country, first, _, _ in hours:
            self._openings[country].append(first.replace(tzinfo=UTC))
        # A few rows from a clock that is months ahead must not make every other row old.
        rows = list(accumulate(count for *_, count in hours))
        bulk = hours[bisect_left(rows, _TRUSTED_SHARE * rows[-1])][1] if hours else datetime.min
        now = max((last for _, _, last, _ in hours if last <= bulk + _AHEAD), default=None)
        self._stale = set(
            database.rows(
                """
                SELECT country, site FROM context WHERE time <= $now AND verdict != 'error'
                GROUP BY country, site HAVING max(time) <= $now::TIMESTAMP - $limit
                """,
                {"now": now, "limit": STALE_AFTER},
            )
        )

    def last_whole_hour(self, country: str) -> int:
        """The country's newest hour is not over: more of its rows may come."""
        return _hour(self._openings[country][-1]) - 1

    def end_of(self, country: str, hour: int) -> datetime:
        """The time of the measurement which shows that the hour is over."""
        openings = self._openings[country]
        return openings[bisect_right(openings, hour, key=_hour)]

    def is_stale(self, country: str, site: str) -> bool:
        return (country, site) in self._stale


def _hour(time: datetime) -> int:
    return int(time.timestamp()) // 3600
