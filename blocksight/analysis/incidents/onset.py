"""Shiryaev's procedure: the odds, vote by vote, that a block has begun."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from blocksight.analysis.incidents.votes import DAY, HOUR, OK, Vote


class Spell(NamedTuple):
    """A time in which a site fails for some share of the probes."""

    share: float
    hourly: float
    """The prior chance that one begins in a given hour."""
    at_first: float
    """The prior chance that one is under way when the site is first measured."""
    one_method: bool = False
    """Whether the networks tend to fail in the same way."""


class Hypotheses(NamedTuple):
    nuisances: tuple[Spell, ...]
    """A minority fails: a poor server, or a filter in one office."""
    blocks: tuple[Spell, ...]


EVERYWHERE = Hypotheses(
    nuisances=(Spell(0.12, 1e-4, 0.1), Spell(0.35, 1e-5, 0.05)),
    blocks=(Spell(0.65, 3e-5, 0.01), Spell(0.92, 1e-4, 0.03), Spell(0.7, 2e-4, 0.01, one_method=True)),
)
ONE_NETWORK = Hypotheses(
    nuisances=(Spell(0.15, 1e-4, 0.05), Spell(0.35, 5e-5, 0.01)),
    blocks=(Spell(0.65, 1e-5, 0.002), Spell(0.92, 3e-5, 0.005)),
)

FIRST_USUAL_SHARE = 0.03
_LEAST_USUAL_SHARE, _MOST_USUAL_SHARE = 0.01, 0.5
_USUAL_VOTES, _PRIOR_VOTES = 300, 20
_TROUBLED_SHARE, _TROUBLE_A_VOTE, _MOST_TROUBLE = 0.2, 1e-3, 1e4
_LONGEST_GAP_HOURS = 48
# A trail lasts while more than this share of its votes fail.
_MINORITY = 0.25
_LONGEST_TRAIL = 48
# Networks share causes, so a few minutes' failures prove little, however many they are.
_SHORTEST_BLOCK = HOUR // 2
# Beside the probe that fails most: two others, or one that fails twice.
_LEAST_CORROBORATION, _CLEAR_CORROBORATION = 1.5, 5
_UNKNOWN_PROBES_FORCE = 0.8
_AGREEING_SHARE = 0.9
# A mechanism's share of a site's stray failures, until the site has had a few.
_FIRST_MECHANISM_SHARE, _PRIOR_FAILURES = 0.2, 6


class Past(msgspec.Struct, array_like=True, gc=False):
    """When a site loaded."""

    loads: int = 0
    first_clean: int = 0
    last_clean: int = 0

    def note(self, time: int) -> None:
        self.loads += 1
        self.first_clean, self.last_clean = self.first_clean or time, time

    @property
    def shows_loading(self) -> bool:
        """A few probes get through any block, so a few clean votes prove little unless they span a day."""
        return self.loads >= 4 or self.last_clean - self.first_clean >= DAY


class Series(Past, array_like=True, gc=False):
    """One site's votes, on one network or on all. The counts are of those before the trail."""

    seen: float = 0.0
    failed: float = 0.0
    troubled: float = 0.0
    """The odds that a minority has lately begun to fail, which the usual share is too slow to show."""
    trail: tuple[Vote, ...] = ()
    """The latest votes, from the failure at which a block may have begun."""
    rise: float = 0.0

    def add(self, vote: Vote) -> None:
        if not self.trail and not vote.failed:
            self._absorb(vote)
            return
        trail = self.trail = (*self.trail, vote)
        self.rise = min(self.rise + vote.weight * (vote.failed - _MINORITY), _LONGEST_TRAIL * _MINORITY)
        if self.rise <= 0:
            for each in self.take_trail():
                self._absorb(each)
        elif len(trail) > _LONGEST_TRAIL:
            # On a busy site, a block must not become the usual thing before it is old enough to tell.
            if vote.time - trail[0].time < 2 * _SHORTEST_BLOCK:
                self.trail = trail[: _LONGEST_TRAIL // 2] + trail[_LONGEST_TRAIL // 2 + 1 :]
            else:
                self._absorb(trail[0])
                self.trail = trail[1:]

    def take_trail(self) -> Sequence[Vote]:
        trail, self.trail, self.rise = self.trail, (), 0.0
        return trail

    def usual_share(self, prior: float) -> float:
        share = (self.failed + prior * _PRIOR_VOTES) / (self.seen + _PRIOR_VOTES)
        return min(max(share, _LEAST_USUAL_SHARE), _MOST_USUAL_SHARE)

    def _absorb(self, vote: Vote) -> None:
        if vote.failed or self.troubled:
            usual = self.usual_share(FIRST_USUAL_SHARE)
            odds = self.troubled + _TROUBLE_A_VOTE * vote.failed
            odds *= _gain(vote, max(_TROUBLED_SHARE, usual), usual)
            self.troubled = min(odds, _MOST_TROUBLE) if odds > _TROUBLE_A_VOTE else 0.0
            self.failed += vote.weight * vote.failed
        self.seen += vote.weight
        if self.seen > _USUAL_VOTES:
            self.seen, self.failed = self.seen * 0.9, self.failed * 0.9
        if vote.finding == OK:
            self.note(vote.time)


def likeliest_start(trail: Sequence[Vote]) -> int:
    """The place of the failure from which failures lead by most. A stray failure may come before it."""
    lead, best, start = 0.0, -1.0, len(trail) - 1
    for place in reversed(range(len(trail))):
        lead += trail[place].failed - 1 / 3
        if trail[place].failed and lead >= best:
            best, start = lead, place
    return start


def is_corroborated(trail: Sequence[Vote]) -> bool:
    """One probe is no proof, however often it fails, and anyone can invent rows from a new network."""
    failures, likeliest = [vote for vote in trail if vote.failed], likeliest_start(trail)
    by_probe: dict[int, float] = defaultdict(float)
    for vote in failures:
        by_probe[vote.probe] += vote.weight * vote.familiar
        if not vote.is_device:  # These may all be one person's tries.
            by_probe[vote.probe] = min(by_probe[vote.probe], 1)
    others = sum(by_probe.values()) - max(by_probe.values())
    # The others' failures must also be too many for strays.
    clean = sum(vote.weight for vote in trail if not vote.failed and vote.time >= trail[likeliest].time)
    return (
        others >= max(_LEAST_CORROBORATION, min(_MINORITY * clean, _CLEAR_CORROBORATION))
        and failures[-1].time - failures[0].time >= _SHORTEST_BLOCK
    )


def odds_of_block(
    series: Series,
    usual: float,
    hypotheses: Hypotheses,
    lent: Mapping[int, float],
    mechanisms: Mapping[str, int],
) -> float:
    """Against all other explanations.

    `lent` is a further prior chance of a start, by place in the trail. `mechanisms` counts stray failures.
    """

    def under_way(spell: Spell) -> float:
        return float(spell.at_first * min((1 - spell.share) / (1 - usual), 1) ** series.seen)

    nuisances, blocks = list(map(under_way, hypotheses.nuisances)), list(map(under_way, hypotheses.blocks))
    nuisances[0] += series.troubled
    blocks = [odds * (1 + series.troubled) for odds in blocks]
    before, last_failure = series.last_clean or series.trail[0].time, None
    for place, vote in enumerate(series.trail):
        hours, before = min(abs(vote.time - before) / HOUR, _LONGEST_GAP_HOURS), vote.time
        no_block, agreement = 1 + sum(nuisances), 1.0
        if vote.failed:
            if last_failure and last_failure.network != vote.network and vote.time - last_failure.time <= DAY:
                agreement = _agreement(mechanisms, vote, last_failure)
            last_failure = vote
        for number, spell in reversed(list(enumerate(hypotheses.nuisances))):
            # A lesser trouble can grow into a greater one.
            start = spell.hourly * hours * (1 + sum(nuisances[:number]))
            nuisances[number] = (nuisances[number] + start) * _gain(vote, spell.share, usual)
        for number, spell in enumerate(hypotheses.blocks):
            start = spell.hourly * hours + lent.get(place, 0.0) / len(blocks)
            blocks[number] = (blocks[number] + start * no_block) * _gain(vote, spell.share, usual)
            if spell.one_method:
                blocks[number] *= agreement ** _force(vote)
    return sum(blocks) / (1 + sum(nuisances))


def _gain(vote: Vote, share: float, usual: float) -> float:
    """How much likelier the vote is if the site fails for that share of the probes."""
    chance = vote.congestion
    failing = (share + (1 - share) * chance) / (usual + (1 - usual) * chance)
    return float((failing if vote.failed else (1 - share) / (1 - usual)) ** _force(vote))


def _force(vote: Vote) -> float:
    """Votes of probes that cannot be told apart are less surely independent."""
    return vote.weight * (1 if vote.is_device else _UNKNOWN_PROBES_FORCE)


def _agreement(mechanisms: Mapping[str, int], vote: Vote, other: Vote) -> float:
    """Under one order, networks tend to fail alike. So does a poor server that always times out."""
    # The failure that began the trail has been counted, and is no stray yet.
    alike = max(mechanisms.get(vote.mechanism, 0) - 1, 0) + _FIRST_MECHANISM_SHARE * _PRIOR_FAILURES
    by_chance = alike / (sum(mechanisms.values()) + _PRIOR_FAILURES)
    return 1 - _AGREEING_SHARE + _AGREEING_SHARE * (vote.mechanism == other.mechanism) / by_chance
