"""Sites that begin to fail together lend each other evidence, and share a wave."""

from typing import NamedTuple

import msgspec

from blocksight.analysis.incidents.votes import DAY, HOUR
from blocksight.core.hosts import registered_domain

_TOGETHER, _HOSTS_TOGETHER = 3 * HOUR, DAY
# The chance that an order against one host of a site names another.
_SAME_SITE_CHANCE = 0.3
_LONE_BLOCKS = 6
_KEPT = 3 * DAY


class Start(NamedTuple):
    """When a site may have begun to fail, and how."""

    domain: str
    earliest: int
    latest: int
    mechanism: str
    networks: frozenset[str]
    is_new: bool
    """The site used to load."""

    @classmethod
    def of(
        cls, site: str, clean: int, failed: int, mechanism: str, networks: frozenset[str], is_new: bool
    ) -> "Start":
        return cls(
            registered_domain(site), max(clean, failed - DAY // 2), failed, mechanism, networks, is_new
        )

    def is_with(self, other: "Start") -> bool:
        apart = max(self.earliest - other.latest, other.earliest - self.latest)
        if self.domain == other.domain:
            return apart <= _HOSTS_TOGETHER
        alike = self.mechanism == other.mechanism or not self.networks.isdisjoint(other.networks)
        return self.is_new and other.is_new and alike and apart <= _TOGETHER


class Waves(msgspec.Struct):
    """Of one country."""

    suspects: dict[str, tuple[Start, float]] = {}
    """The sites that have lately begun to fail, each with the chance that it is blocked."""
    found: dict[str, tuple[Start, str, int]] = {}
    """The blocks lately found, each with the name that its wave has or would have, and that wave's start."""

    def lent_chance(self, site: str, start: Start, sites: int) -> float:
        """That the site is part of a wave, going by the other sites alone."""
        hosts = strangers = 0.0
        for other, (theirs, blocked) in self.suspects.items():
            if other != site and theirs.mechanism == start.mechanism and start.is_with(theirs):
                if theirs.domain == start.domain:
                    hosts += blocked
                else:
                    strangers += blocked
        # Most blocks come alone, so one other site is hardly a wave.
        return min(hosts * _SAME_SITE_CHANCE + strangers**2 / (strangers + _LONE_BLOCKS) / sites, 1.0)

    def join(self, site: str, start: Start, name: str) -> tuple[str, str] | None:
        """The wave that a new block joins, and a site in it. Else it may start one, called `name`."""
        self.suspects[site] = start, 1.0
        for other, (theirs, wave, began) in self.found.items():
            if other != site and start.is_with(theirs) and start.earliest - began <= _HOSTS_TOGETHER:
                self.found[site] = start, wave, began
                return wave, other
        self.found[site] = start, name, start.latest
        return None

    def forget(self, now: int) -> None:
        self.suspects = {site: each for site, each in self.suspects.items() if now - each[0].latest < _KEPT}
        self.found = {site: each for site, each in self.found.items() if now - each[0].latest < _KEPT}
