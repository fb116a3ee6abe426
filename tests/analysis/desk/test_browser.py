"""The desk in a real browser, as a team uses it."""

import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from blocksight.analysis.desk.server import serving
from blocksight.analysis.watch import triage
from support.browser import local_browser
from support.incidents import HOUR, NAMES, NOW, allowlist, announce, block, detail_of, outage, set_status

PATIENCE_MS = 60_000
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
MARKUP = '</script></textarea><img src=x onerror="document.title=1"><!--'
NEWS = block("news.example")
PAGE = f"incidents/{NEWS.id}.html"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with local_browser("desk.example", "other.example") as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Each visit is another person. No page may fail, break its content policy, or ask another host."""
    problems, pages = [], []

    def visit(url, clock=False, **options):
        pages.append(page := browser.new_page(**options))
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda said: "-src" in said.text and problems.append(said.text))
        own = re.compile(r"file:|http://(\S+@)?(127\.0\.0\.1|desk\.example|other\.example):")
        page.on("request", lambda request: own.match(request.url) or problems.append(request.url))
        if clock:
            page.clock.install()
        page.goto(url)
        return page

    yield visit
    for page in pages:
        page.close()
    assert problems == []


@contextmanager
def static_host(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def look_again(page):
    """Returning to the tab updates it at once, so a test need not wait for the next poll."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def listed(page, section=""):
    return page.locator(f"{section} .what > :first-child:visible")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_the_page_opens_on_what_is_happening_now(record, publish, desk, visit):
    announce(
        record,
        block("older.example", 30),
        NEWS,
        outage(40, country="KE"),
        allowlist(20),
        *(block(f"wave-{number}.example", 10, wave="w1") for number in range(12)),
        block("over.example", 50, until=20),
        block("xn--e1afmkfd.example", state="stale"),
        block("wrong.example", state="withdrawn"),
    )
    publish()
    page = visit(desk)

    expect(listed(page, "#ongoing")).to_have_text(
        [
            "Nearly every site is blocked in Iran (IR)",
            "Measurements stopped arriving from Kenya (KE)",
            "news.example is blocked in Iran (IR)",
            "A wave of blocks hit 12 sites in Iran (IR)",
            "older.example is blocked in Iran (IR)",
        ]
    )
    expect(listed(page, "#ended")).to_have_text(["over.example was blocked in Iran (IR)"])
    expect(listed(page, "#stale")).to_have_text(["xn--e1afmkfd.example was blocked in Iran (IR)"])
    assert "wrong.example" not in page.inner_text("body")
    expect(page.locator(".warning:visible")).to_have_count(0)
    expect(page.locator("#freshness")).to_contain_text(re.compile(r"Updated .* ago|just now"))
    assert page.get_by_role("link", name="Feed").get_attribute("href") == "incidents.atom"

    page.goto(f"{desk}#q=w1")
    expect(listed(page)).to_have_count(13)
    for query in (NEWS.id, f"https://desk.example/{PAGE}", "https://www.NEWS.example/a?b", "iran news"):
        page.fill("#search", query)
        expect(listed(page)).to_have_text(["news.example is blocked in Iran (IR)"])
    page.fill("#search", "пример.example")
    expect(listed(page)).to_have_text(["xn--e1afmkfd.example was blocked in Iran (IR)"])
    page.fill("#search", "wrong")
    expect(listed(page)).to_have_text(["wrong.example seemed blocked in Iran (IR)"])
    page.fill("#search", "ws.example")
    expect(page.locator("#no-match")).to_be_visible()


def test_an_empty_page_is_no_all_clear_and_fills_by_itself(record, publish, desk, visit):
    set_status(record, knows_the_past=False, last_round=None, newest={"IR": None})
    publish()
    page = visit(desk)
    expect(page.locator("main")).to_contain_text("only just started")
    expect(page.locator("#freshness .late")).to_contain_text("no measurement yet")
    page.wait_for_selector("#decide", state="attached")

    announce(record, NEWS)
    publish()
    expect(listed(page)).to_have_text(["news.example is blocked in Iran (IR)"])
    expect(page).to_have_title("(1 new) 1 ongoing incident · blocksight")
    page.click("#news")
    expect(page).to_have_title("1 ongoing incident · blocksight")


def test_an_update_keeps_the_readers_place_and_their_half_typed_note(record, publish, desk, visit):
    blocks = [block(f"s{number}.example", 10 + number) for number in range(300)]
    with record.transaction():
        for each in [*blocks, *(block(f"w{number}.example", 5, wave="w1") for number in range(2))]:
            record.put(each)
    publish()
    page = visit(desk)
    expect(page.locator("#ongoing .items > :visible")).to_have_count(25)
    page.click(".wave .fold")
    page.fill("#search", "example")
    page.click(".wave .fold")
    press(page, "Show all")
    read = page.locator(f"#i-{blocks[150].id}")
    read.locator(".pick").check()
    read.evaluate("row => row.scrollIntoView({block: 'center'})")
    page.locator("#note").press_sequentially("Half a")
    place = read.bounding_box()["y"]

    # News above, a neighbour that ends, and a wave that takes in the ticked row.
    announce(record, outage(), NEWS, block("s146.example", 156, until=2))
    announce(record, *(replace(blocks[number], wave="w2") for number in (150, 151)))
    publish()
    look_again(page)
    expect(page.locator("#news")).to_contain_text("2 new incidents")

    assert abs(read.bounding_box()["y"] - place) < 80
    page.keyboard.type(" thought")
    expect(page.locator("#note")).to_have_value("Half a thought")
    expect(page.locator("#search")).to_have_value("example")
    expect(read.locator(".pick")).to_be_checked()
    assert page.locator("#ongoing-w1 details").get_attribute("open") is None

    place = read.bounding_box()["y"]
    announce(record, block("another.example", 1))
    publish()
    look_again(page)
    expect(page.locator("#news")).to_contain_text("3 new incidents")
    assert read.bounding_box()["y"] == pytest.approx(place, abs=1)


def test_a_stopped_watcher_is_noticed(record, publish, visit):
    publish()
    with serving(record.folder, "127.0.0.1", 0, None) as url:
        page = visit(url)
        page.wait_for_selector("#decide", state="attached")
    look_again(page)
    expect(page.locator(".warning:visible")).to_contain_text("no longer updating")


def test_a_static_host_updates_warns_and_offers_no_triage(record, publish, visit):
    set_status(record, newest={"IR": datetime.now(UTC), "KE": NOW - 9 * HOUR})
    announce(record, NEWS)
    publish()
    with static_host(record.folder.parent) as host:
        page = visit(f"{host}state/", clock=True)
        expect(page.locator(".warning:visible")).to_have_text(
            re.compile(r"Measurements are\s+stale.* now in\s+Kenya \(KE\)\.", re.DOTALL), use_inner_text=True
        )
        page.clock.set_system_time(datetime.now(UTC) + 30 * HOUR)
        expect(page.locator(".warning:visible")).to_contain_text(["This page is stale", "Iran (IR)"])
        expect(page.locator("#freshness li").first).to_contain_text("hours ago")

        listed(page).click()
        expect(page.locator(".warning:visible")).to_contain_text("may be out of date")
        expect(page.locator("form, button, input")).to_have_count(0)
        page.get_by_role("link", name="All incidents").click()
        expect(listed(page)).to_have_count(1)


def test_a_page_opened_from_the_disk_reloads_with_its_search(record, publish, visit):
    publish()
    page = visit((record.folder / "index.html").as_uri(), clock=True)
    page.fill("#search", "news")
    announce(record, NEWS, outage())
    publish()
    page.clock.fast_forward(31_000)
    expect(listed(page)).to_have_text(["news.example is blocked in Iran (IR)"])


def test_an_incidents_page_says_what_where_how_and_since_when(record, publish, desk, visit):
    announce(record, NEWS, outage(), allowlist())
    publish()
    page = visit(desk + PAGE)
    expect(page.locator("h1")).to_have_text("news.example is blocked in Iran (IR)")
    shown = page.inner_text("main")
    for words in (
        f"Since {NEWS.began:%Y-%m-%d %H:%M} UTC",
        "Northern Telecom (AS1), Mobile One (AS2)",
        "The connection was cut while encryption was set up",
        "49 of 49 measurements blocked",
        "On 1 other network, 0 of 12 measurements were blocked",
        *("10.10.34.35", "Filter Root CA", "notice.isp.example", "CC BY-NC-SA"),
    ):
        assert words in shown

    strip = page.locator("[data-counts]").first
    strip.hover(position={"x": strip.bounding_box()["width"] - 2, "y": 10})
    expect(page.locator("output")).to_have_text(
        f"{NOW:%Y-%m-%d %H:%M} UTC on Northern Telecom (AS1): 2 blocked"
    )
    red, shaded = (strip.locator(name).bounding_box() for name in (".is-blocked", ".during"))
    assert red["x"] == pytest.approx(shaded["x"], abs=1) and red["width"] > 0

    page.goto(f"{desk}incidents/{outage().id}.html")
    expect(page.locator("main")).to_contain_text("does not prove a shutdown")
    assert "blocked" not in page.inner_text("main")
    assert page.get_by_role("link", name="IODA").get_attribute("href") == outage().shortfall.link
    page.goto(f"{desk}incidents/{allowlist().id}.html")
    expect(page.locator("main")).to_contain_text("bank.example, state.example")


def test_two_people_triage_one_incident(record, publish, desk, visit):
    announce(record, NEWS)
    publish()
    sara, omid = visit(desk + PAGE), visit(desk + PAGE, clock=True)
    sara.fill("#by", "Sara")
    omid.fill("#by", "Omid")
    omid.fill("#note", "Looks real")
    omid.reload()
    expect(omid.locator("#note")).to_have_value("Looks real")
    expect(omid.locator("#by")).to_have_value("Omid")
    omid.clock.pause_at(datetime.now(UTC) + HOUR)
    omid.wait_for_load_state("networkidle")

    sara.fill("#note", "An office firewall")
    press(sara, "Dismiss")
    expect(sara.locator("main")).to_contain_text("this is not a finding")
    press(omid, "Confirm")
    expect(omid.locator("#outcome")).to_contain_text("Somebody else has just marked")
    expect(omid.locator("#log")).to_contain_text("An office firewall")
    expect(omid.locator("#note")).to_have_value("Looks real")
    assert record.incident(NEWS.id).triage == "dismissed"

    omid.check("#public")
    press(omid, "Confirm")
    expect(omid.locator("#note")).to_have_value("")
    expect(omid.locator("#public")).not_to_be_checked()
    look_again(sara)
    expect(sara.locator("#notes")).to_contain_text("Looks real")
    assert "Sara" not in sara.inner_text("main")

    press(sara, "Undo")
    expect(sara.locator("#notes")).to_have_count(0)
    press(sara, "Reopen")
    expect(sara.locator("h1")).to_contain_text("is blocked")
    assert [(each.action, each.by, each.undone_by) for each in record.decisions(NEWS.id)] == [
        ("dismiss", "Sara", None),
        ("confirm", "Omid", "Sara"),
        ("reopen", "Sara", None),
    ]


def test_a_whole_wave_is_dismissed_from_a_phone(record, publish, desk, visit):
    wave = [block(f"w{number}.example", wave="w1") for number in range(12)]
    announce(record, NEWS, *wave)
    publish()
    page = visit(desk, **PHONE)
    page.get_by_label("Choose the whole wave").check()
    expect(page.locator("#chosen")).to_have_text("12 incidents")
    press(page, "Add note")
    expect(page.locator("#outcome")).to_have_text("Not saved: the note is empty")
    press(page, "Dismiss")
    expect(listed(page)).to_have_text(["news.example is blocked in Iran (IR)"])
    assert {each.id for each in record.incidents() if each.triage == "dismissed"} == {
        each.id for each in wave
    }


def test_uploaded_and_typed_text_stays_text_and_fits_a_phone(record, publish, desk, visit):
    names = NAMES | {"AS1": MARKUP, "AS3": "\u202e" + "W" * 200}
    odd = block(MARKUP + "x" * 200, names=names, id=NEWS.id, country=MARKUP, mechanism=MARKUP)
    record.put(odd, detail_of(odd, names, clue=MARKUP))
    triage.decide(record, odd.id, "note", by=MARKUP, note=f"{MARKUP} می\u200cشود", public=True)
    publish()
    for path in ("", PAGE):
        page = visit(desk + path, **PHONE)
        page.wait_for_selector("#decide", state="attached")
        assert MARKUP in page.inner_text("main") and "\u202e" not in page.inner_text("main")
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("#notes")).to_contain_text("می\u200cشود")


SENDS = """async ([url, body]) => {
    const send = (how) => fetch(url, {method: "POST", credentials: "include", body, ...how}).catch(() => {});
    await send({headers: {"Content-Type": "application/json"}});
    await send({mode: "no-cors"});
    await send({mode: "no-cors", body: new Blob([body], {type: "application/json"})});
}"""
DISMISSAL = f'{{"seen": {{"{NEWS.id}": "open"}}, "action": "dismiss", "by": "x", "note": "="}}'


def test_another_origin_can_neither_change_nor_read_nor_frame(record, publish, desk, visit, tmp_path):
    announce(record, NEWS)
    publish()
    name, value = DISMISSAL.split("=")
    (tmp_path / "index.html").write_text(
        f"<iframe src='{desk}{PAGE}'></iframe>"
        f"<form method=post enctype=text/plain action='{desk}triage/decide'>"
        f"<input name='{name}' value='{value}'><button>Send</button></form>"
    )
    with static_host(tmp_path) as neighbour:
        page = visit(neighbour)
        assert page.frame_locator("iframe").locator("#incident").count() == 0
        page.evaluate(SENDS, [f"{desk}triage/decide", DISMISSAL])
        assert (
            page.evaluate("url => fetch(url).then(() => 'read', () => 'refused')", f"{desk}triage/form")
            == "refused"
        )
        press(page, "Send")
        expect(page.locator("body")).to_contain_text("Only the desk's own pages")

    # A site whose name has been pointed at this machine.
    page.goto(desk.replace("127.0.0.1", "other.example"))
    expect(page.locator("body")).to_contain_text("answers only at localhost")
    page.evaluate(SENDS, ["/triage/decide", DISMISSAL])
    assert record.decisions(NEWS.id) == []

    page.goto(desk)
    page.evaluate(SENDS, ["/triage/decide", DISMISSAL])
    assert record.incident(NEWS.id).triage == "dismissed"


def test_with_a_token_people_sign_in_by_name(record, publish, visit, tmp_path):
    announce(record, NEWS)
    publish()
    (tmp_path / "index.html").write_text("Another site")
    with serving(record.folder, "127.0.0.1", 0, "s3cret") as url, static_host(tmp_path) as neighbour:
        url = url.replace("127.0.0.1", "desk.example")
        page = visit(url + PAGE, http_credentials={"username": "Sara", "password": "s3cret"})
        press(page, "Confirm")
        expect(page.locator("#log")).to_contain_text(re.compile(r"Confirmed\s+by Sara"))

        page.goto(neighbour.replace("127.0.0.1", "desk.example"))
        page.evaluate(SENDS, [f"{url}triage/decide", DISMISSAL.replace("open", "confirmed")])
        assert record.incident(NEWS.id).triage == "confirmed"

        typed = visit(url.replace("//", "//Omid:s3cret@") + PAGE)
        expect(typed.locator("#by")).to_have_value("Omid")
