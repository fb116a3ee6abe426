"""With hindsight: which networks took part in a block, and in which hours."""

from math import inf
from typing import NamedTuple

import numpy as np

from blocksight.analysis.incidents.episodes import Episode
from blocksight.analysis.incidents.votes import Floats, Votes, cusum

# Networks act on an order within hours of each other.
_ROLLOUT_HOURS = 6
# A lead of blocked votes over clean ones, or the reverse, that chance rarely gives.
_CLEAR_LEAD = 5


class NetworkSpan(NamedTuple):
    """One network's blocked hours."""

    network: int
    first_hour: int
    last_hour: int
    loaded_before: bool
    lifted: bool


class Extent(NamedTuple):
    spans: list[NetworkSpan]
    loaded_before: bool
    """False if the site was already blocked when these networks first measured it."""


def find_extent(votes: Votes, episode: Episode, until_hour: float) -> Extent:
    """`until_hour` is the last one before the site's next block."""
    first = episode.onset.first_hour
    last = episode.lifting.last_hour if episode.lifting else inf
    around, during = votes.between(episode.clear_since, until_hour), votes.between(first, last)
    members = _members(during)
    spans = [_span(own, first, last) for own in around.by_network(np.array(members))]
    earlier = around.between(-inf, min(span.first_hour for span in spans) - 1)
    recurs = episode.clear_since > -inf
    return Extent(spans, recurs or _shows_loading(earlier[np.isin(earlier.network, members)]))


def _members(during: Votes) -> list[int]:
    candidates = {int(own.network[0]): own for own in during.by_network(during.network[during.blocked > 0])}
    leads = {network: own.lead.sum() for network, own in candidates.items()}
    # One blocked vote could be a stray, unless most networks block.
    widespread = 2 * sum(lead > 0 for lead in leads.values()) > len(np.unique(during.network))
    members = [
        network
        for network, own in candidates.items()
        if leads[network] > (0 if widespread else 1) or cusum(own.lead).max() >= _CLEAR_LEAD
    ]
    return members or [max(candidates, key=lambda network: cusum(candidates[network].lead).max())]


def _span(own: Votes, first_hour: float, last_hour: float) -> NetworkSpan:
    start = _start(own, own.hour - first_hour)
    backward = own[::-1]
    end = max(start, len(own) - 1 - _start(backward, np.nan_to_num(last_hour - backward.hour, posinf=0)))
    lifted = last_hour < inf or -own.lead[end + 1 :].sum() >= _CLEAR_LEAD
    return NetworkSpan(
        int(own.network[0]),
        int(own.hour[start]),
        int(own.hour[end]),
        _shows_loading(own[:start]),
        bool(lifted),
    )


def _start(own: Votes, hours_in: Floats) -> int:
    """The vote at which a network's blocking starts. `hours_in` counts from the start of the whole block."""
    rise = cusum(own.lead)
    inside = np.where((hours_in >= 0) & (own.blocked > 0), rise + own.blocked, 0)
    peak = int((inside >= min(inside.max(), _CLEAR_LEAD)).argmax())
    start = int(np.append(0, own.lead[:peak].cumsum())[::-1].argmin())
    start = peak - start
    early = int((hours_in[start:] < -_ROLLOUT_HOURS).sum())
    if own.blocked[start : start + early].sum() <= 1:
        # A rarely measured network's one failure, days earlier, must not move the date.
        start += int((own.blocked[start + early :] > 0).argmax()) + early
    # A block that begins in the middle of an hour leaves that hour's vote mostly clean.
    partly = start and own.blocked[start - 1] > 0 and abs(own.hour[start] - own.hour[start - 1]) == 1
    return start - bool(partly)


def _shows_loading(earlier: Votes) -> bool:
    """A few probes get through any block, so the first clean votes prove little unless they span a day."""
    lead = -earlier.lead.sum()
    return bool(lead >= _CLEAR_LEAD - 1 or (lead > 1 and earlier.hour[-1] - earlier.hour[0] >= 24))
