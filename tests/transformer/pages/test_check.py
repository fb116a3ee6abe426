"""Kinds of page, in wordings that the training text does not hold."""

import base64
from math import isnan
from pathlib import Path

import pytest

from blocksight.core.schema import EVIDENCE_FEATURES
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_transformer.examination import examine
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
