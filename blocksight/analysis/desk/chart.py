"""An incident's measurements by hour and network, as the shapes that its page draws."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from math import ceil
from typing import NamedTuple

import numpy

from blocksight.analysis.incidents import Hour, Incident, wording
from blocksight.core.wording import count_of

HOUR = timedelta(hours=1)

_MOST_COLUMNS, _MOST_STRIPS, _MOST_TICKS = 240, 12, 5
# Networks outside the incident, for comparison.
_COMPARED = 3
_CLOSE_UP = timedelta(days=2)


class Strip(NamedTuple):
    """One network's bars. Each has its own scale, or a small network would not show beside a large one."""

    name: str
    span: tuple[float, float] | None
    """Its part in the incident, in columns."""
    peak: int
    paths: list[str]
    """An SVG path for each series, in a box that is `peak` high and one wide for each column."""
    counts: list[list[int]]


class Chart(NamedTuple):
    start: datetime
    hours: int
    """In one column."""
    columns: int
    series: dict[str, str]
    """The outcome whose colour each has, and its label."""
    strips: list[Strip]
    ticks: list[tuple[int, str]]


def charts(incident: Incident, hours: Sequence[Hour]) -> list[Chart]:
    """A period that is too long to show by the hour gets a second chart, of its beginning."""
    if not hours:
        return []
    start, times = wording.start(incident), [each.hour for each in hours]
    # An outage's hours have no row, and are the ones to see.
    whole = _chart(incident, hours, min(times), max(*times, incident.evidence.last_blocked.time))
    near = [each for each in hours if abs(each.hour - start) <= _CLOSE_UP]
    if whole.hours == 1 or not near:
        return [whole]
    return [_chart(incident, near, min(each.hour for each in near), start + _CLOSE_UP), whole]


def _chart(incident: Incident, hours: Sequence[Hour], first: datetime, last: datetime) -> Chart:
    step = _round_hours((last - first) / HOUR / _MOST_COLUMNS)
    first -= first.hour % min(step, 24) * HOUR
    columns = (last - first) // (step * HOUR) + 1
    names = _strip_names(incident, hours)
    grids = {name: numpy.zeros((columns, 3), int) for name in names.values()}
    for each in hours:
        grids[names[each.network]][(each.hour - first) // (step * HOUR)] += each.blocked, each.ok, each.other
    series = {"blocked": "blocked", "ok": "loaded", "down": "unproven"}
    if incident.kind == "outage":
        series = {"ok": "measured"}
        grids = {name: grid.sum(axis=1, keepdims=True) for name, grid in grids.items()}

    def column(time: datetime) -> float:
        return round((time - first) / (step * HOUR), 2)

    shared = Counter(names.values())
    end = last + step * HOUR if incident.state == "ongoing" else incident.evidence.last_blocked.time
    spans = {
        names[part.network]: (column(part.evidence.first_blocked.time), column(part.ended or end))
        for part in incident.by_network
        if part.network in names and shared[names[part.network]] == 1
    }
    strips = [
        Strip(name, spans.get(name), int(grid.sum(axis=1).max()), _paths(grid), grid.tolist())
        for name, grid in grids.items()
    ]
    return Chart(first, step, columns, series, strips, _ticks(first, step, columns))


def _round_hours(least: float) -> int:
    """Parts of a day, or whole days."""
    return next((hours for hours in (1, 3, 6, 12) if hours >= least), 24 * ceil(least / 24))


def _strip_names(incident: Incident, hours: Sequence[Hour]) -> dict[str, str]:
    """By network: the incident's own, then the others, the busiest first. The smallest share one strip."""
    sizes: Counter[str] = Counter()
    for each in hours:
        sizes[each.network] += each.blocked + each.ok + each.other
    known = {each.network: each.name for each in hours if each.name} | wording.network_names([incident])
    order = sorted(sizes, key=lambda network: (network not in incident.networks, -sizes[network]))
    most = min(len(incident.networks) + _COMPARED + 1, _MOST_STRIPS)
    rest = order[most - 1 :] if len(order) > most else []
    names = {network: wording.network(network, known.get(network, "")) for network in order}
    return names | dict.fromkeys(rest, count_of(len(rest), "more network"))


def _paths(grid: numpy.ndarray) -> list[str]:
    tops = grid.sum(axis=1).max() - grid.cumsum(axis=1)
    return [
        "".join(f"M{column} {top[column]}h.9v{height[column]}h-.9z" for column in height.nonzero()[0])
        for height, top in zip(grid.T, tops.T, strict=True)
    ]


def _ticks(first: datetime, step: int, columns: int) -> list[tuple[int, str]]:
    every = max(1, ceil(_round_hours(columns * step / _MOST_TICKS) / step))
    aligned = -(first.hour // step) % min(every, ceil(24 / step))
    form = "%Y-%m-%d" if every * step >= 24 else "%m-%d %H:%M"
    # A label stands to the right of its tick, and needs room there.
    places = range(aligned, ceil(columns * 0.82), every)
    return [(column, format(first + column * step * HOUR, form)) for column in places]
