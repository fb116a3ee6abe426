"""Shiryaev's procedure: the odds, vote by vote, that a block has begun."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blocksight.analysis.incidents.agreement import agreement
from blocksight.analysis.incidents.votes import FEWEST_BLOCKED_VOTES, Floats, Integers, Votes, cusum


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


_EVERYWHERE = Hypotheses(
    nuisances=(Spell(0.12, 1e-4, 0.1), Spell(0.35, 1e-5, 0.05)),
    blocks=(Spell(0.65, 3e-5, 0.01), Spell(0.92, 1e-4, 0.03), Spell(0.7, 2e-4, 0.01, one_method=True)),
)
_ONE_NETWORK = Hypotheses(
    nuisances=(Spell(0.15, 1e-4, 0.05), Spell(0.35, 1e-5, 0.01)),
    blocks=(Spell(0.65, 1e-5, 0.002), Spell(0.92, 3e-5, 0.005)),
)

FIRST_USUAL_SHARE = 0.03
_LEAST_USUAL_SHARE, _MOST_USUAL_SHARE = 0.01, 0.5
_USUAL_VOTES, _PRIOR_VOTES = 300, 20
# The newest votes stay out of the usual share, or a block would pass for normal as it begins.
_NEWEST_VOTES = 8
# Networks share causes, so an hour never weighs more than this many votes.
_MOST_VOTES_AN_HOUR = 5
_LONGEST_GAP_HOURS = 48
_MINORITY = 1 / 3


class Onset(NamedTuple):
    first_hour: int
    """The likeliest start."""
    alarm_hour: int
    usual_share: float
    """How often the site failed before."""


class _Series(NamedTuple):
    """Votes added up into steps."""

    hour: Integers
    weight: Floats
    blocked: Floats
    usual: Floats


def find_onset(votes: Votes, usual_share: float, after_hour: float, odds: float) -> Onset | None:
    """The first alarm after `after_hour`, of all networks together or of any one alone."""
    hours, step, counts = np.unique(votes.hour, return_inverse=True, return_counts=True)
    scale: Floats = np.minimum(1, _MOST_VOTES_AN_HOUR / counts)
    blocked = np.bincount(step, votes.blocked).astype(float)
    usual = _usual(blocked, counts, usual_share)
    everywhere = _Series(hours, counts * scale, blocked * scale, usual)
    alarms = [_alarm(votes, step, everywhere, _EVERYWHERE, after_hour, odds)]
    if alarms[0]:
        votes = votes.between(-np.inf, alarms[0][1])
    by_network = votes.network.argsort(kind="stable")
    # One network's sum carries over into the next, which can only add candidates.
    suspects = votes.network[by_network][_clustered(votes.blocked[by_network], 1)]
    for own in votes.by_network(suspects):
        ones, elsewhere = np.ones(len(own)), usual[hours.searchsorted(own.hour)]
        series = _Series(
            own.hour, ones, own.blocked, np.maximum(_usual(own.blocked, ones, elsewhere), elsewhere)
        )
        alarms.append(_alarm(own, np.arange(len(own)), series, _ONE_NETWORK, after_hour, odds))
    found = [(alarm, first) for first, alarm in filter(None, alarms)]
    if not found:
        return None
    alarm, first = min(found)
    return Onset(first, alarm, usual[hours.searchsorted(first)])


def _clustered(blocked: Floats, weight: float | Floats) -> NDArray[np.bool_]:
    """Where the latest votes hold enough blocked ones, closely enough together, for an alarm."""
    return cusum(blocked - weight * _MINORITY) >= FEWEST_BLOCKED_VOTES * (1 - _MINORITY) - 1e-6


def _usual(blocked: Floats, counts: Floats | Integers, prior: float | Floats) -> Floats:
    """At each step, the blocked share of the votes before it."""
    seen, failed = np.append(0, counts.cumsum()), np.append(0, blocked.cumsum())
    last = np.maximum(np.arange(len(counts)) - _NEWEST_VOTES, 0)
    first = np.maximum(last - _USUAL_VOTES, 0)
    share: Floats = (failed[last] - failed[first] + prior * _PRIOR_VOTES) / (
        seen[last] - seen[first] + _PRIOR_VOTES
    )
    return np.clip(share, _LEAST_USUAL_SHARE, _MOST_USUAL_SHARE)


def _alarm(
    votes: Votes, step: Integers, series: _Series, hypotheses: Hypotheses, after_hour: float, odds: float
) -> tuple[int, int] | None:
    """The likeliest first hour and the hour of the alarm. `step` holds each vote's place in the series."""
    possible = _clustered(series.blocked, series.weight) & (series.hour > after_hour)
    if not possible.any():
        return None
    scale = series.weight / np.bincount(step)
    as_usual, agreed = _log_likelihood(votes, series.usual[step]), agreement(votes)
    gaps = np.minimum(np.diff(series.hour), _LONGEST_GAP_HOURS)

    def chance(spell: Spell, before: Floats) -> Floats:
        """The log chance of the votes so far if the spell is under way, summed over its possible starts."""
        gains = _log_likelihood(votes, spell.share) - as_usual + spell.one_method * agreed
        gain: Floats = (np.bincount(step, gains) * scale).cumsum()
        starts = np.append(np.log(spell.at_first), np.log(spell.hourly * gaps) + (before - gain)[:-1])
        total: Floats = np.logaddexp.accumulate(starts)
        return gain + total

    no_block = np.zeros(len(series.hour))
    for spell in hypotheses.nuisances:
        no_block = np.logaddexp(no_block, chance(spell, no_block))
    block = np.logaddexp.reduce([chance(spell, no_block) for spell in hypotheses.blocks])
    alarms = np.flatnonzero(possible & (block - no_block >= np.log(odds)))
    if not len(alarms):
        return None
    excess = np.append(0, (series.blocked - series.weight * _MINORITY).cumsum())
    return int(series.hour[excess[: alarms[0] + 1].argmin()]), int(series.hour[alarms[0]])


def _log_likelihood(votes: Votes, share: float | Floats) -> Floats:
    """Of each vote, if the site fails for that share of the probes."""
    rest = 1 - votes.answered - votes.silent
    return (
        votes.answered * np.log(share)
        + votes.silent * np.log(share + (1 - share) * votes.outage)
        + rest * np.log(1 - share)
    )
