"""Whether a site stands blocked, by the days on which it was last tested.

Days count and rows do not, so the many rows of one run, or of one busy probe, make no precedent.
"""

from collections.abc import Iterable
from typing import NamedTuple

_DAYS_WEIGHED, _LEAST_DAYS = 7, 3


class SiteDay(NamedTuple):
    """One day's rows of a site, on one network or in one country."""

    blocked: int
    clean: int
    unsettled: int
    """Failures that one row cannot settle."""


class Precedent(NamedTuple):
    blocked_days: int
    tested_days: int
    place: str

    @property
    def share(self) -> float:
        return self.blocked_days / self.tested_days

    @property
    def words(self) -> str:
        return (
            f"the site was blocked {self.place} on {self.blocked_days} of the last "
            f"{self.tested_days} days on which it was tested"
        )


def find_precedent(on_network: Iterable[SiteDay], in_country: Iterable[SiteDay]) -> Precedent | None:
    """Days come newest first. The country speaks only for a network that has too few days of its own."""
    for place, days in (("on this network", on_network), ("in this country", in_country)):
        blocked = [day.blocked > day.clean for day in days if _is_telling(day)][:_DAYS_WEIGHED]
        if blocked and not blocked[0]:
            return None
        if len(blocked) >= _LEAST_DAYS:
            stands = sum(blocked) >= _LEAST_DAYS and 2 * sum(blocked) > len(blocked)
            return Precedent(sum(blocked), len(blocked), place) if stands else None
    return None


def _is_telling(day: SiteDay) -> bool:
    """Once the control is blocked too, only the few probes that evade the block give conclusive rows."""
    return day.blocked > day.clean or day.clean > day.unsettled
