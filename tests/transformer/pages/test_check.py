"""Kinds of page, in wordings that the training text does not hold."""

import base64
from math import isnan
from pathlib import Path

import pytest

from blocksight.core.schema import EVIDENCE_FEATURES
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_transformer.examination import examine
from blocksight_transformer.pages import reading
from blocksight_transformer.pages.markup import read_markup
from blocksight_transformer.pipeline import Pipeline
from support.measurements import (
    ARTICLE,
    ELSEWHERE,
    NOTICE,
    SIGNED,
    control,
    fetch,
    measurement,
    query,
    redirect,
)

HTTP, HTTPS = "http://harbour.example/", "https://harbour.example/"
CDN = {**SIGNED, "Server": "cloudflare", "CF-RAY": "1-AMS", "NEL": "{}"}
MENU = "".join(f'<a href="/{number}">Offers</a>' for number in range(80))
ADVERTS = "<p>Fibre for the whole family, with the first two months at half price.</p>" * 12
STORY = (
    "<p>Readers in three provinces told this newspaper on Friday that they could no longer open its pages. "
    "A spokeswoman for the largest provider would not say who had asked for the measure, and lawyers for "
    "the publisher said that they planned to take the case to parliament in the spring.</p>"
)
QUOTE = "<p>This site is blocked by court order.</p>"
ESSAY = f"<title>Who turned off the news?</title>{MENU}{STORY * 3}{QUOTE}{STORY * 9}"


def served(body, status=200, headers=SIGNED, url=HTTP, **keys):
    return measurement(url, [fetch(url, status, body, headers)], **keys)


def sent_away(body, headers=SIGNED, **keys):
    target = "http://carrier.example/"
    return measurement(HTTP, [redirect(HTTP, target), fetch(target, body=body, headers=headers)], **keys)


def encoded(text, charset):
    body = {"format": "base64", "data": base64.b64encode(text.encode(charset)).decode()}
    return served(body, headers={**SIGNED, "Content-Type": f"text/html; charset={charset}"})


def rule_of(document):
    finding = examine(document).finding
    return finding.rule.id, finding.verdict


def similarity(document):
    return examine(document).features[list(EVIDENCE_FEATURES).index("body_similarity_score")]


NOTICES = {
    "English": served("<p>The regulator has told us to block this address for all our subscribers.</p>"),
    "a filter's": served("<h1>Blocked</h1><p>School policy denies sites in the category Chat.</p>", 403),
    "Spanish": served("<p>Un juzgado ha ordenado bloquear el acceso a este dominio.</p>"),
    "Persian": served("<p>این وبگاه به حکم دادگاه مسدود شده است</p>"),
    "Korean": served("<p>법원의 명령으로 차단된 불법 사이트입니다</p>"),
    "Turkish capitals": served("<p>SAYFAYA ERİŞİM SAVCILIK KARARI İLE ENGELLENDİ</p>"),
    "a charset in the header alone": encoded("<p>Сайт заблокирован по требованию суда</p>", "cp1251"),
    "in an ISP's full page": sent_away(f"<title>Carrier</title>{MENU}<h1>Site blocked</h1>{NOTICE}{ADVERTS}"),
    "behind the same CDN as the site": sent_away(NOTICE, CDN, control=control(headers=CDN)),
    "passed on by a CDN": served(NOTICE, headers=CDN, url=HTTPS, control=control(headers=CDN)),
    "after a large inline picture": served(f'<img src="data:image/png;base64,{"A" * 200_000}">{NOTICE}'),
    "only a frame": served('<iframe src="http://10.7.7.7/?id=4"></iframe>'),
    "only a script": served('<script>location.replace("http://stop.carrier.example/blocked")</script>'),
    "only a title": served("<title>Website gesperrt</title><img src=a.jpg>"),
    "a script and a reference": served(
        '<script>location="http://203.0.113.9/w"</script><p>Код 42</p>', headers={}
    ),
    "only a picture": served('<img src="notice-blocked.png">', headers={}),
}


@pytest.mark.parametrize("case", NOTICES)
def test_a_notice_is_found(case):
    assert rule_of(NOTICES[case]) == ("page.notice", "blocked")
    assert similarity(NOTICES[case]) < 0.4


@pytest.mark.parametrize(
    ("document", "rule"),
    [
        (served(ARTICLE), "page.same"),
        (served(NOTICE, url=HTTPS), "page.verified"),
        (served(ESSAY), "page.content"),
        (served("<h1>harbour.example</h1><p>Buy this domain name: it is for sale.</p>"), "page.parked"),
        (served("<p>Prove that you are human: complete the captcha.</p>", 403), "page.challenge"),
        (served("<p>We have banned your IP address for scraping.</p>", 403, CDN), "page.refusal"),
        (served("<h1>Not Found</h1>", 404, control=control(status=404)), "page.error"),
    ],
)
def test_what_shows_that_the_site_answered(document, rule):
    assert rule_of(document) == (rule, "ok")


UNPROVEN = {
    "a few words, from a server of the same name": served("<p>Qwerzul ombrat 17.</p>"),
    "a refusal, from a server of the same name": served("<h1>403 Forbidden</h1>", 403),
    "an error after a redirect": sent_away("<h1>502 Bad Gateway</h1>"),
    "a full page after a redirect": sent_away(ESSAY),
    "a removed body": served(None),
    "a frame passed on by a CDN": served('<iframe src="http://a.example/b/"></iframe>', headers=CDN),
    "a CDN that is not the site's": served(
        "<p>Hello</p>", headers=CDN, queries=[query("harbour.example", ELSEWHERE)], tcp_connect=None
    ),
}


@pytest.mark.parametrize("case", UNPROVEN)
def test_what_does_not(case):
    _, verdict = rule_of(UNPROVEN[case])
    assert verdict == "unknown" or (verdict == "blocked" and "frame" in case)


@pytest.mark.parametrize(
    "body",
    [
        "<title>Station WiFi</title><form>Enter your ticket number to get online <input name=t></form>",
        "<p>Para navegar con el wifi del hotel, introduzca su habitación y acepte las condiciones.</p>",
        "<p>На счёте не хватает средств. Пополните баланс, чтобы пользоваться интернетом.</p>",  # noqa: RUF001
    ],
)
@pytest.mark.parametrize("arrive", [served, sent_away])
def test_a_captive_portal_is_named(arrive, body):
    finding = examine(arrive(body)).finding
    assert (finding.rule.id, finding.verdict) == ("page.portal", "unknown")
    assert "captive portal" in finding.reason


def test_similarity_rises_with_the_likeness_to_the_controls_page():
    titled = [f"<title>{title}</title>{STORY * 4}" for title in ("Weather", "Harbour Weather")]
    scores = [similarity(served(body)) for body in (NOTICE, *titled, titled[1] + STORY * 20, ARTICLE)]
    assert scores == sorted(set(scores))
    assert (round(scores[0], 1), scores[-1]) == (0, 1)
    assert isnan(similarity(served(None)))


def test_the_released_model_still_reads_the_similarity():
    released = OnnxRunner(Path(__file__).parents[2] / "released" / "model.onnx")
    results = Pipeline().classify([*NOTICES.values(), served(ESSAY), served(ARTICLE)], released)
    assert [result.verdict for result in results] == ["blocked"] * len(NOTICES) + ["ok", "ok"]


STUBS = {
    "a default page": "<html><body><p>It works!</p></body></html>",
    "a word": "<p>Clockwork</p>",
    "an empty page": "<html><body></body></html>",
    "a parking frame": '<frameset><frame src="http://www.searchtrove.example/?dn=harbour.example"></frameset>',
    "a move to a new name": '<meta http-equiv="refresh" content="0;url=https://www.quayside.example/">',
    "a firewall's frame": '<iframe src="/_Shield_Resource?incident_id=77"></iframe>',
    "a firewall's refusal": "<title>Request Rejected</title><p>Rejected. Your support ID is 90817263544</p>",
}


@pytest.mark.parametrize("case", STUBS)
def test_neither_missing_headers_nor_a_redirect_make_a_notice(case):
    unsigned, target = {"Content-Type": "text/html"}, "http://carrier.example/"
    injected = [fetch(HTTP, 302, "", {"Location": target}), fetch(target, body=STUBS[case], headers=unsigned)]
    arrivals = (served(STUBS[case], headers=unsigned), sent_away(STUBS[case]), measurement(HTTP, injected))
    assert [rule_of(arrival)[1] for arrival in arrivals] == ["unknown"] * 3


CDNS = {
    "Fastly": {"Via": "1.1 varnish", "X-Served-By": "cache-ams1", "X-Cache": "MISS", "Fastly-Restarts": "1"},
    "Akamai": {"Server": "AkamaiGHost", "X-Akamai-Transformed": "9", "Akamai-GRN": "0.1"},
    "CloudFront": {"Via": "1.1 a.cloudfront.net", "X-Amz-Cf-Id": "a", "X-Amz-Cf-Pop": "FRA2"},
    "one that nobody lists": {"X-Quay-Cache": "MISS", "X-Quay-Request": "7"},
}


@pytest.mark.parametrize("url", [HTTP, HTTPS])
@pytest.mark.parametrize("name", CDNS)
def test_a_plain_notice_is_found_behind_any_cdn(name, url):
    headers = SIGNED | CDNS[name]
    document = served(NOTICE, headers=headers, url=url, control=control(headers=headers))
    assert rule_of(document) == ("page.notice", "blocked")


@pytest.mark.parametrize("status", [200, 403, 451])
@pytest.mark.parametrize(
    "words",
    [
        "United States law bars us from serving visitors in Iran, Syria and Cuba, so access is blocked.",
        "Access is prohibited from your country under export regulations and economic sanctions.",
        "As required by OFAC, this website is restricted in embargoed regions.",
    ],
)
def test_a_sites_own_sanctions_page_is_no_notice(words, status):
    document = served(
        f"<title>Denied</title><p>{words}</p>", status, CDN, HTTPS, control=control(headers=CDN)
    )
    assert rule_of(document)[1] != "blocked"


def template_of(body):
    return examine(served(body)).finding.page_template


def test_pages_of_one_template_share_its_hash():
    page = (
        "<title>Blocked: {0}</title><p>Access to {0} has been blocked by court order since {1}.</p>"
        "<p>Your address is {2}, and your ticket {3}</p><b>Category:</b><i>{4}</i>"
    )
    fillings = [
        ("harbour.example", "Mon, 6 May 2024 10:00 UTC", "192.0.2.7", "A-77f3", "News and Media"),
        ("http://www.b.example/x?y", "3 de marzo de 2026", "2001:db8::ff", "9", "Gambling"),
    ]
    first, second = (template_of(page.format(*filling)) for filling in fillings)
    assert first == second != template_of(page.replace("court order", "the ministry").format(*fillings[0]))
    frames = {template_of(f'<iframe src="http://10.7.7.7/stop?site={site}"></iframe>') for site in "ab"}
    assert len(frames) == 1 and not frames & {None, first}


def test_users_fingerprints_can_rely_on_the_hash():
    assert template_of("<p>This site is blocked by court order.</p>") == "tb82d439e3d05"


def test_a_page_is_read_once_and_memory_is_bounded(monkeypatch):
    parsed = []
    monkeypatch.setattr(reading, "read_markup", lambda html: parsed.append(html) or read_markup(html))
    monkeypatch.setattr(reading, "MOST_REMEMBERED", 3)
    monkeypatch.setattr(reading, "_remembered", {})
    for number in (0, 0, 1, 0, *range(2, 9)):
        examine(served(f"<p>Page {number}</p>"))
        assert len(reading._remembered) <= 3
    assert len(parsed) == 9
