"""Page's CUSUM over the blocking networks: whether the site loads there again."""

from collections import defaultdict
from itertools import groupby
from math import log
from operator import itemgetter
from typing import NamedTuple

from blocksight.analysis.incidents.onset import Onset
from blocksight.analysis.incidents.votes import Votes

# A block that pauses for less is still the same block.
CLEAN_HOURS = 12
# A network's say grows with its lead of blocked votes over clean ones, up to this many.
_FULL_LEAD = 12
# The share of the say that must have been heard from, at first and once the site has loaded for a week.
_QUORUM, _LATE_QUORUM, _LATE_HOURS = 2 / 3, 1 / 3, 7 * 24
# A block is followed for far more votes than it takes to find it, so its end needs longer odds.
_EXTRA_ODDS = 500
_LEAST_REACH, _MOST_REACH = 0.65, 0.85


class Lifting(NamedTuple):
    last_hour: int
    """The likeliest last hour of the block."""
    alarm_hour: int


class _Block:
    """What the votes so far say of each network."""

    def __init__(self, hour: int) -> None:
        self.last_hour = hour
        self.first_clean_hour: int | None = None
        self.clean = 0.0
        """The CUSUM: clean votes less blocked ones since `last_hour`, each weighed by its network's say."""
        self.lead: dict[int, float] = defaultdict(float)
        self.lead_since: dict[int, float] = defaultdict(float)
        self.say: dict[int, float] = {}
        self._loudest = 1.0
        self._blocked = self._votes = self._blocked_since = self._votes_since = 0.0

    def count(self, hour: int, network: int, lead: float) -> None:
        self.lead_since[network] += lead
        self.lead[network] = total = self.lead[network] + lead
        say = self.say.get(network, 0.0)
        if total > 0 and (earned := min(total, _FULL_LEAD) ** 2) > say:
            self.say[network] = say = earned
            self._loudest = max(self._loudest, say)
        weight = say / self._loudest
        self.clean -= weight * lead
        self._votes_since += weight
        self._blocked_since += weight * (1 + lead) / 2
        if self.first_clean_hour is None and weight * lead < 0:
            self.first_clean_hour = hour

    def goes_on(self, hour: int) -> None:
        self._blocked += self._blocked_since
        self._votes += self._votes_since
        self.clean = self._blocked_since = self._votes_since = 0.0
        self.last_hour, self.first_clean_hour = hour, None
        self.lead_since.clear()

    def log_odds_of_lifting(self) -> float:
        """A clean vote says less where the block always let many probes through."""
        reach = min(max((self._blocked + 1) / (self._votes + 2), _LEAST_REACH), _MOST_REACH)
        return self.clean * log(reach / (1 - reach))

    def holdouts(self) -> dict[int, float]:
        """The networks that went on blocking while the others stopped, each with its lead."""
        leads = {each: max(since, self.lead[each]) for each, since in self.lead_since.items() if since >= 2}
        return {network: lead for network, lead in leads.items() if lead >= 4}

    def share_heard_clean(self) -> float:
        heard = sum(say for network, say in self.say.items() if self.lead_since.get(network, 0) < 0)
        return heard / sum(self.say.values())

    def narrow(self, hour: int, leads: dict[int, float]) -> None:
        self.goes_on(hour)
        self.lead.clear()
        self.say.clear()
        for network, lead in leads.items():
            self.lead[network] = lead
            self.say[network] = min(lead, _FULL_LEAD) ** 2
        self._loudest = max(self.say.values())


def find_lifting(votes: Votes, onset: Onset, odds: float) -> Lifting | None:
    """`votes` begin at the onset's first hour. Only a clean vote moves this on, so silence ends nothing."""
    block, enough = _Block(onset.first_hour), log(odds * _EXTRA_ODDS)
    listed = zip(votes.hour.tolist(), votes.network.tolist(), votes.lead.tolist(), strict=True)
    for hour, cast in groupby(listed, itemgetter(0)):
        for vote in cast:
            block.count(*vote)
        if block.clean < 0 or hour <= onset.alarm_hour:
            block.goes_on(hour)
        elif block.first_clean_hour is not None:
            hours = hour - block.first_clean_hour
            if hours < CLEAN_HOURS or block.log_odds_of_lifting() < enough:
                continue
            if holdouts := block.holdouts():
                block.narrow(hour, holdouts)
            elif block.share_heard_clean() >= (_QUORUM if hours < _LATE_HOURS else _LATE_QUORUM):
                return Lifting(block.last_hour, hour)
    return None
