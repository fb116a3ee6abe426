"""How many probes usually report from a place, and how surprising it is when far fewer do.

A probe counts once for each hour in which it reports. The counts are taken to be negative binomial, and each
place's own past gives its level, its spread from day to day and its burstiness from hour to hour.
"""

from math import log
from statistics import median

import msgspec

from blocksight.analysis.incidents.votes import DAY, Mark, Vote

FAR_FEWER = 0.25
# Page's CUSUM for a fall to a tenth starts again at this share of the usual count.
BACK_SHARE = 0.4

_FEWEST_DAYS, _RECENT_DAYS, _KEPT_DAYS = 3, 7, 28
# What a day's part in the learnt spread keeps of its weight with each further day.
_MEMORY = 0.98
# The variance of a day's level as a share of its square: a guess worth a few days, and a floor.
_FIRST_SPREAD, _PRIOR_DAYS, _LEAST_SPREAD = 0.06, 3, 0.02
_FEWEST_DEVICES, _DEVICE_MEMORY = 3, 0.8
# Where the results do not tell devices apart, one of them may well send this share.
_UNKNOWN_TOP_SHARE = 0.5


class Deficit(msgspec.Struct, array_like=True):
    """The hours since a place last reported as usual."""

    since: int
    last_heard: Mark | None
    seen: float = 0.0
    expected: float = 0.0
    country_seen: float = 0.0
    country_expected: float = 0.0


class Place(msgspec.Struct):
    """A country, or one of its networks."""

    days: list[int] = []
    level: float = 0.0
    """The count of a usual day; 0 until it is known."""
    today: int = 0
    this_hour: int = 0
    first_heard: Mark | None = None
    """In this hour."""
    last_heard: Mark | None = None
    hours_heard: int = 0
    devices: dict[int, float] = {}
    top_share: float | None = None
    """Of the busiest device, whose leaving is no outage. None if the results do not tell devices apart."""
    day_errors: tuple[float, float] = (0.0, 0.0)
    hour_errors: tuple[float, float] = (0.0, 0.0)
    """Each is a sum of squared errors, and what to divide it by."""
    deficit: Deficit | None = None
    is_dark: bool = False

    def hear(self, vote: Vote) -> None:
        self.this_hour += 1
        self.last_heard = vote.mark()
        self.first_heard = self.first_heard or self.last_heard
        if vote.is_device:
            self.devices[vote.probe] = self.devices.get(vote.probe, 0) + 1

    def close_hour(self, start: int, share_of_day: float, country: "Place") -> None:
        seen, expected = self.this_hour, self.level * share_of_day
        deficit = self.deficit or Deficit(start, None if seen else self.last_heard)
        deficit.seen += seen
        deficit.expected += expected
        deficit.country_seen += country.this_hour
        deficit.country_expected += country.level * share_of_day
        if seen:
            deficit.last_heard = deficit.last_heard if self.deficit else self.last_heard
        self.deficit = deficit if deficit.seen < BACK_SHARE * deficit.expected else None
        if expected and not self.is_dark:
            error = min(seen - expected, 3 * (1 + expected)) ** 2
            self.hour_errors = self.hour_errors[0] + error, self.hour_errors[1] + expected

    def open_hour(self) -> None:
        self.today += self.this_hour
        self.hours_heard += self.this_hour > 0
        self.this_hour, self.first_heard = 0, None

    def close_day(self) -> None:
        count, self.today = self.today, 0
        if self.is_dark:
            return
        if self.level:
            error = (min(count - self.level, self.level) ** 2 - self.level) / self.level**2
            self.day_errors = self.day_errors[0] * _MEMORY + error, self.day_errors[1] * _MEMORY + 1
        self.hour_errors = self.hour_errors[0] * _MEMORY, self.hour_errors[1] * _MEMORY
        self.days = [*self.days[1 - _KEPT_DAYS :], count]
        if len(self.days) >= _FEWEST_DAYS:
            # The lower, so that the end of a campaign is no outage.
            self.level = min(median(self.days[-_RECENT_DAYS:]), median(self.days))
        self.devices = {key: hours * _DEVICE_MEMORY for key, hours in self.devices.items() if hours > 0.2}
        if len(self.devices) >= _FEWEST_DEVICES:
            self.top_share = max(self.devices.values()) / sum(self.devices.values())
        else:
            self.top_share = 1.0 if self.devices else None

    def surprise(self, now: int, exposure: float = 1.0) -> float:
        """Minus the log chance of so low a count, by Chernoff's bound; 0 unless it is far below the usual.

        `exposure` is the share of their usual count that other places had meanwhile.
        """
        if self.deficit is None:
            return 0.0
        top_share = _UNKNOWN_TOP_SHARE if self.top_share is None else self.top_share
        seen, expected = self.deficit.seen, self.deficit.expected * exposure * (1 - top_share)
        if seen >= FAR_FEWER * expected:
            return 0.0
        burst = max(self.hour_errors[0] / max(self.hour_errors[1], 1), 1)
        spread = (self.day_errors[0] + _FIRST_SPREAD * _PRIOR_DAYS) / (self.day_errors[1] + _PRIOR_DAYS)
        shape = max((now - self.deficit.since) / DAY, 1) / max(spread, _LEAST_SPREAD)
        seen, expected = seen / burst, expected / burst
        return (seen and seen * log(seen / expected)) - (seen + shape) * log(
            (seen + shape) / (expected + shape)
        )
