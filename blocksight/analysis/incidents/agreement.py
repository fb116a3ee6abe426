"""Stray failures differ from network to network. Under one order, networks tend to fail alike."""

import numpy as np

from blocksight.analysis.incidents.votes import Floats, Integers, Votes

_AGREEING_SHARE = 0.9
_WITHIN_HOURS, _WITHIN_FAILURES = 24, 3
# A mechanism's share of a site's stray failures, until the site has had a few.
_FIRST_SHARE, _PRIOR_FAILURES = 0.2, 6
_NEWEST_FAILURES = 4


def agreement(votes: Votes) -> Floats:
    """The log odds that each vote adds by failing as another network just did, or by failing otherwise."""
    failed = np.flatnonzero(votes.blocked)
    hour, network, mechanism = votes.hour[failed], votes.network[failed], votes.mechanism[failed]
    place = np.arange(len(failed))
    # The latest failure on another network; -1 if there is none.
    other = np.maximum.accumulate(np.where(network != np.roll(network, 1), place, 0)) - 1
    recent = (other >= 0) & (place - other <= _WITHIN_FAILURES) & (hour - hour[other] <= _WITHIN_HOURS)
    odds = 1 - _AGREEING_SHARE + _AGREEING_SHARE * (mechanism == mechanism[other]) / _usual_share(mechanism)
    gains = np.zeros(len(votes))
    gains[failed] = np.log(odds) * recent * votes.blocked[failed]
    return gains


def _usual_share(mechanism: Integers) -> Floats:
    """Of each failure's mechanism among the site's earlier ones. A poor server that always times out agrees
    with itself, which shows nothing."""
    earlier = np.maximum(np.arange(len(mechanism)) - _NEWEST_FAILURES, 0)
    alike = np.zeros(len(mechanism))
    for each in np.unique(mechanism):
        same = mechanism == each
        alike[same] = np.append(0, same.cumsum())[earlier[same]]
    share: Floats = (alike + _FIRST_SHARE * _PRIOR_FAILURES) / (earlier + _PRIOR_FAILURES)
    return share
