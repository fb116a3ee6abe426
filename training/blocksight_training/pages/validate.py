"""Scores a page model as the transformer uses it: on saved pages, each arriving in four ways."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from blocksight.core.hosts import parse_url
from blocksight.core.result import Verdict
from blocksight_training.pages.saved import SavedPage
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.measurement import Control, Response
from blocksight_transformer.pages.check import check_page
from blocksight_transformer.pages.model import PageKind, PageModel

_SITE, _ELSEWHERE = "http://www.site.example/", "http://www.elsewhere.example/"
# Most pages are saved without headers, and their lack would give a notice away.
_HEADERS = {"content-type": "text/html", "server": "nginx", "date": "Mon, 06 May 2024 10:00:00 GMT"}


class Arrivals(NamedTuple):
    """What the page check made of one page, by the way it came."""

    other_server: Verdict
    same_server: Verdict
    redirected: Verdict
    other_address: Verdict


class PageScores(msgspec.Struct):
    """Shares of arrivals, or None where there is no such page."""

    notices_found: float | None
    notices_called_ok: float | None
    false_alarms: float | None
    articles_ok: float | None


def judge(page: SavedPage, model: PageModel) -> Arrivals:
    headers = _HEADERS | page.headers | {"content-length": str(len(page.html.encode()))}
    here, there = (_hop(url, page.status or 200, headers, page.html) for url in (_SITE, _ELSEWHERE))
    moved = _hop(_SITE, 302, _HEADERS | {"location": _ELSEWHERE})

    def check(hops: list[Hop], server: str = "origin", other_address: bool = False) -> Verdict:
        return check_page(hops, _control(server), other_address, None, None, model).verdict

    return Arrivals(
        check([here]),
        check([here], headers["server"]),
        check([moved, there]),
        check([here], other_address=True),
    )


def score_pages(judged: Sequence[tuple[SavedPage, Arrivals]]) -> PageScores:
    notices = [verdict for page, arrivals in judged if page.kind is PageKind.NOTICE for verdict in arrivals]
    # A harmless page at another network's address may be tampering, so that arrival is not scored.
    harmless = (
        verdict for page, arrivals in judged if page.kind is not PageKind.NOTICE for verdict in arrivals[:3]
    )
    articles = (verdict for page, arrivals in judged if page.is_article for verdict in arrivals[:2])
    return PageScores(
        _share(notices, "blocked"),
        _share(notices, "ok"),
        _share(harmless, "blocked"),
        _share(articles, "ok"),
    )


def _share(verdicts: Iterable[Verdict], wanted: Verdict) -> float | None:
    listed = list(verdicts)
    return round(listed.count(wanted) / len(listed), 4) if listed else None


def _hop(address: str, status: int, headers: dict[str, str], body: str = "") -> Hop:
    url = parse_url(address)
    assert url is not None
    response = msgspec.json.encode({"code": status, "headers": headers, "body": body})
    return Hop(url, response=msgspec.json.decode(response, type=Response), status=status)


def _control(server: str) -> ControlView:
    """The control always gets a large page that is unlike the probe's."""
    page = {"status_code": 200, "title": "The site", "body_length": 183_000}
    control = {"http_request": page | {"headers": _HEADERS | {"server": server}}}
    return ControlView(msgspec.json.decode(msgspec.json.encode(control), type=Control))
