"""Tells an allow-list from failing connections and from a wave of blocks.

In all three, most sites of a run fail. In an allow-list they do for several probes, only a few sites load,
and those are the same ones each time.
"""

from math import log

import msgspec

from blocksight.analysis.incidents.votes import Vote

_FEW_SITES, _FEW_SHARE, _MOST_SHARE = 5, 0.12, 0.25
# A list of sites that were always blocked looks the same, so those count for less.
_FEWEST_FAILING, _NEVER_LOADED_WEIGHT = 10, 0.25
_FEWEST_PROBES = 3
# Without a site that keeps loading: this many devices, or probes on several networks, or probes in all.
_MANY_DEVICES, _MANY_NETWORKS, _MANY_PROBES = 5, 3, 24
_LOADS_AGAIN = 0.9
# The log odds of an allow-list before any site has loaded twice, and the most that they can move.
_PRIOR_LOG_ODDS, _MOST_LOG_ODDS = -2.0, 12.0
_FULL_LEAD, _KEPT_RUNS = 6, 48


class Sweep(msgspec.Struct):
    """A stretch in which most runs, of a country or of one network, fail on most sites."""

    lead: int = 0
    runs: list[Vote] = []
    """One vote stands for each of the latest."""
    sites: dict[str, tuple[int, int, bool]] = {}
    """How often each loaded and failed in swept runs, and whether it loaded the last time."""
    loading: int = 0
    breadth: float = 0.0
    same_sites: float = 0.0
    """The log of how much likelier the loads are if the same sites always load than if they do by chance."""

    def add_run(self, vote: Vote) -> None:
        self.lead = min(self.lead + (1 if vote.failed else -1), _FULL_LEAD)
        self.runs = [*self.runs[1 - _KEPT_RUNS :], vote]

    def add_site(self, site: str, loaded: bool, used_to_load: bool) -> None:
        if site not in self.sites:
            self.breadth += 1 if used_to_load else _NEVER_LOADED_WEIGHT
        loads, failures, did_load = self.sites.get(site, (0, 0, False))
        if did_load:
            by_chance = min((self.loading + 1) / (len(self.sites) + 2), _MOST_SHARE)
            gain = _LOADS_AGAIN / by_chance if loaded else (1 - _LOADS_AGAIN) / (1 - by_chance)
            self.same_sites = min(max(self.same_sites + log(gain), -_MOST_LOG_ODDS), _MOST_LOG_ODDS)
        self.loading += loaded - did_load
        self.sites[site] = loads + loaded, failures + (not loaded), loaded

    @property
    def is_nearly_total(self) -> bool:
        """While this holds, a site's failure says nothing about that site."""
        few = min(max(_FEW_SITES, _FEW_SHARE * len(self.sites)), _MOST_SHARE * len(self.sites))
        return self.lead >= 2 and self.loading <= few and self.breadth - self.loading >= _FEWEST_FAILING

    @property
    def is_one_probe(self) -> bool:
        return self.is_nearly_total and len({vote.probe for vote in self.runs if vote.failed}) == 1

    def is_allowlist(self, odds: float) -> bool:
        if not self.is_nearly_total:
            return False
        witnesses = [vote for vote in self.runs if vote.failed and vote.familiar]
        probes = len({vote.probe for vote in witnesses})
        if probes >= _FEWEST_PROBES and self.same_sites + _PRIOR_LOG_ODDS >= log(odds):
            return True
        devices = len({vote.probe for vote in witnesses if vote.is_device})
        spread = len({vote.network for vote in witnesses}) >= _MANY_NETWORKS and probes >= _MANY_DEVICES
        many = devices >= _MANY_DEVICES or spread or probes >= _MANY_PROBES
        return many and self.lead >= _MANY_DEVICES

    def still_loading(self) -> list[str]:
        loading = [
            (-loads, site) for site, (loads, failures, _) in self.sites.items() if loads > 2 * failures
        ]
        return [site for _, site in sorted(loading)]
