"""Grades how well the measurements support a block of a site.

A series is one URL on one network: a censor may block a site's HTTP and leave its HTTPS, or one page.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blocksight.analysis.database import Database

EVIDENCE = ("repeated", "sporadic", "single", "connection_failing")

# In measurements that disagree with their spell. So a change needs two measurements on either side, and a
# spell in the middle three.
CHANGE_COST = 1.4
# Busy series must not flip on a day that is split nearly evenly.
CHANGE_COST_A_DAILY_MEASUREMENT = 0.25
# Blocked measurements in spells that make a site `repeated`: where half of its series have one, and else.
WIDESPREAD_SUPPORT, SCATTERED_SUPPORT = 2, 3
# A site with a poor server fails often everywhere, and a few of its failures fall in a row by chance.
SCATTERED_SHARE = 0.25

_ROWS_AT_A_TIME = 3_000_000

SiteKey = tuple[str, str]
Numbers = NDArray[np.int64]


def grade(blocked: int, support: Sequence[int], series_tested: int, *, has_incident: bool) -> str:
    """`support` has the blocked measurements in spells of blocking, for each series that has such a spell."""
    if blocked < 2:
        return "single" if blocked else "connection_failing"
    if has_incident:  # It can be too short to outweigh the rest of its day.
        return "repeated"
    if 2 * len(support) >= series_tested:
        return "repeated" if sum(support) >= WIDESPREAD_SUPPORT else "sporadic"
    # Among dozens of thinly measured networks, chance alone leaves a few with one failure, or one with two.
    needed = max(SCATTERED_SUPPORT, SCATTERED_SHARE * blocked)
    return "repeated" if sum(each for each in support if each > 1) >= needed else "sporadic"


def blocked_days(series: Numbers, blocked: Numbers, ok: Numbers) -> NDArray[np.bool_]:
    """Label the days of each series so as to disagree with the fewest measurements, counting each change too.

    The arrays have one entry a day, sorted by series and day. All series take each step together.
    """
    _, starts, lengths = np.unique(series, return_index=True, return_counts=True)
    daily = np.bincount(series, blocked + ok)[series[starts]] / lengths
    longest_first = np.argsort(-lengths)
    cost = (CHANGE_COST + CHANGE_COST_A_DAILY_MEASUREMENT * (daily - 1))[longest_first]
    starts, lengths = starts[longest_first], lengths[longest_first]
    running = np.searchsorted(-lengths, -np.arange(lengths.max(initial=0)))
    # How much better the best labelling that ends in "blocked" is than the best that ends in "loads".
    leads, lead = np.zeros(len(series)), np.zeros(len(starts))
    for step, count in enumerate(running):
        days = starts[:count] + step
        leads[days] = lead = np.clip(lead[:count], -cost[:count], cost[:count]) + blocked[days] - ok[days]
    states = leads > 0
    for step, count in reversed(list(enumerate(running[1:]))):
        days = starts[:count] + step
        states[days] = np.where(np.abs(leads[days]) >= cost[:count], states[days], states[days + 1])
    return states


def support_by_site(database: Database) -> dict[SiteKey, list[int]]:
    """For each series with a spell of blocking, the blocked measurements in such spells."""
    database.connection.execute("""
        CREATE OR REPLACE TABLE blocked_series AS
        SELECT *, row_number() OVER () AS series
        FROM (SELECT DISTINCT country, site, network, url FROM results WHERE outcome = 'blocked')
    """)
    [(rows, total)] = database.rows("SELECT count(*), (SELECT count(*) FROM blocked_series) FROM results")
    parts, support = rows // _ROWS_AT_A_TIME + 1, np.zeros(total + 1)
    for part in range(parts):
        days = database.connection.execute(f"""
            SELECT series, day IS NOT NULL AS dated,
                count_if(outcome = 'blocked')::BIGINT AS blocked, count_if(outcome = 'ok')::BIGINT AS ok
            FROM results JOIN blocked_series USING (country, site, network, url)
            WHERE outcome IN ('blocked', 'ok') AND NOT is_copy AND series % {parts} = {part}
            GROUP BY series, day ORDER BY series, day
        """).fetchnumpy()
        series, dated, blocked, ok = map(np.asarray, days.values())
        in_spell = blocked > ok
        in_spell[dated] = blocked_days(series[dated], blocked[dated], ok[dated])
        support += np.bincount(series, blocked * in_spell, len(support))
    found = defaultdict(list)
    sites = database.rows("SELECT country, site, list(series) FROM blocked_series GROUP BY ALL")
    for country, site, numbers in sites:
        found[country, site] = [int(each) for each in support[numbers] if each]
    return found
