"""Draws the ways in which each kind of page arrives. The shares are judgement, not measurement."""

from random import Random
from typing import Any, NamedTuple

from blocksight.core.hosts import is_address
from blocksight_training.simulate.world import pick
from blocksight_transformer.pages.features import Context
from blocksight_transformer.pages.model import PageKind


class _Habits(NamedTuple):
    detour: float
    unsigned: float
    sites_marks: float
    control_has_page: float
    statuses: dict[int, int]


_HABITS = {
    PageKind.NOTICE: _Habits(
        0.35, 0.3, 0.12, 0.85, {200: 64, 403: 20, 451: 8, 503: 4, 404: 2, 401: 1, 500: 1}
    ),
    PageKind.REFUSAL: _Habits(0.22, 0.1, 0.4, 0.85, {403: 66, 200: 15, 451: 5, 429: 5, 406: 4, 503: 5}),
    PageKind.CHALLENGE: _Habits(0.22, 0.1, 0.5, 0.8, {403: 40, 503: 25, 200: 28, 429: 7}),
    PageKind.ERROR: _Habits(
        0.22, 0.1, 0.3, 0.8, {200: 28, 404: 25, 400: 10, 403: 5, 500: 9, 502: 10, 503: 13}
    ),
    PageKind.PARKED: _Habits(0.3, 0.08, 0.2, 0.7, {200: 88, 403: 6, 404: 6}),
    PageKind.PORTAL: _Habits(0.65, 0.35, 0.0, 0.85, {200: 88, 511: 7, 403: 3, 401: 2}),
    PageKind.CONTENT: _Habits(0.2, 0.05, 0.35, 0.75, {200: 98, 401: 1, 404: 1}),
}
_HABITS_OF_A_LAYOUT: dict[tuple[PageKind, str], dict[str, Any]] = {
    (PageKind.PORTAL, "lead"): {"detour": 0.15},
    (PageKind.ERROR, "empty"): {"unsigned": 0.35, "statuses": {200: 1, 400: 1, 404: 2, 502: 2, 503: 3}},
    (PageKind.REFUSAL, "empty"): {"statuses": {403: 5, 429: 1}},
}


def draw_name(chance: Random) -> str:
    return "".join(
        chance.choice("bcdfghklmnprstvz") + chance.choice("aeiou") for _ in range(chance.randint(2, 4))
    )


def draw_address(chance: Random, private: float) -> str:
    first = 10 if chance.random() < private else chance.choice((41, 85, 185, 202))
    return ".".join(map(str, (first, *(chance.randint(1, 254) for _ in range(3)))))


def draw_url(chance: Random, kind: PageKind, telling: str, must_tell: bool = False) -> str:
    """Somewhere off the site. Most such URLs say nothing of what is there."""
    on_the_network = kind in (PageKind.NOTICE, PageKind.PORTAL)
    host = f"{draw_name(chance)}.example"
    if chance.random() < (0.25 if on_the_network else 0.03):
        host = draw_address(chance, private=0.3 if kind is PageKind.NOTICE else 0.6 * on_the_network)
    # A bare address tells by itself: sites seldom send their visitors to one.
    tells = chance.random() < 0.45 or (must_tell and not is_address(host))
    path = telling.replace(".example", "").replace(" ", "/") if tells else ""
    return f"http://{host}/{path}"


def draw_context(
    chance: Random, kind: PageKind, layout: str, site: str, telling: str, status: int | None = None
) -> Context:
    habits = _HABITS[kind]._replace(**_HABITS_OF_A_LAYOUT.get((kind, layout), {}))
    detour = draw_url(chance, kind, telling) if chance.random() < habits.detour else ""
    marked = chance.random() < habits.sites_marks
    unsigned = not marked and chance.random() < habits.unsigned
    # A notice bears the site's marks only when the site's CDN passes it on.
    from_cdn = marked and not detour and (kind is PageKind.NOTICE or chance.random() < 0.6)
    return Context(
        site,
        status or pick(chance, habits.statuses),
        detour=detour,
        unsigned=unsigned,
        same_server=not unsigned and chance.random() < (0.85 if marked else 0.3),
        shares_rare_header=marked
        and chance.random() < (0.15 if kind is PageKind.NOTICE else 0.4 if from_cdn else 1),
        from_cdn=from_cdn,
        verified=from_cdn and chance.random() < 0.5,
        other_address=chance.random() < (0.35 if kind in (PageKind.NOTICE, PageKind.PORTAL) else 0.2),
        control_has_page=chance.random() < habits.control_has_page,
    )
