"""Follows one site's votes from block to block."""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from typing import NamedTuple, TypeVar

from blocksight.analysis.incidents.lifting import Lifting, find_lifting
from blocksight.analysis.incidents.onset import FIRST_USUAL_SHARE, Onset, find_onset
from blocksight.analysis.incidents.votes import Votes

_FIRST_LOOK_HOURS = 2000

Found = TypeVar("Found")


class Episode(NamedTuple):
    clear_since: float
    """The first hour after the site's previous block."""
    onset: Onset
    lifting: Lifting | None


def find_episodes(votes: Votes, odds: float) -> Iterator[Episode]:
    clear_since, after_hour, usual_share = -inf, -inf, FIRST_USUAL_SHARE
    while onset := _soonest(
        partial(find_onset, usual_share=usual_share, after_hour=after_hour, odds=odds),
        votes.between(clear_since, inf),
    ):
        lifting = _soonest(
            partial(find_lifting, onset=onset, odds=odds), votes.between(onset.first_hour, inf)
        )
        yield Episode(clear_since, onset, lifting)
        if lifting is None:
            return
        clear_since, after_hour, usual_share = lifting.last_hour + 1, lifting.alarm_hour, onset.usual_share


def _soonest(find: Callable[[Votes], Found | None], votes: Votes) -> Found | None:
    """Looks at ever longer beginnings, so that a site with many blocks costs no more for each vote."""
    hours = _FIRST_LOOK_HOURS
    while len(votes):
        beginning = votes.between(-inf, votes.hour[0] + hours)
        if (found := find(beginning)) or len(beginning) == len(votes):
            return found
        hours *= 8
    return None
