"""The page in a real browser, offline."""

import base64
import csv
import random
import re
import zlib
from datetime import date
from itertools import product
from urllib.parse import urlencode

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from pypdf import PdfReader

import blocksight
from blocksight.analysis.report.contents import build_report
from blocksight.analysis.report.make import make_report, open_selected
from blocksight.analysis.report.make import write_report as write_outputs
from blocksight.analysis.report.page import data, evidence, judgements
from blocksight.core.files.sources import find_sources
from blocksight.core.mechanisms import Mechanism
from blocksight.core.selection import Selection
from blocksight.core.tables.cells import guard
from blocksight_transformer.fingerprints import load_fingerprints
from support.browser import local_browser
from support.commands import run
from support.results import probe_run, result, save, uid, watched

HOSTILE = '</script><img src=x onerror="document.title=1"><!--'
UNSPACED = HOSTILE.replace(" ", "/")
FORMULAS = ["=1+1", "+1", "-1", "@a", " =1", "'a", "\uff1d1", 'a","=1']
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
NAMES = {"AS1": "Northern Telecom", "AS2": "Mobile One"}
SMALL_NETWORKS = [f"AS{number}" for number in range(100, 130)]


def measured(site, verdict, day, hour, network, **fields):
    named = {
        "measurement_start_time": f"2024-01-{day:02} {hour:02}:00:00",
        "measurement_uid": uid(f"{site}-{network}-{day}-{hour}"),
        "probe_network_name": NAMES.get(network),
    }
    return result(site, verdict, day, network, **named | fields)


def fortnight(site, network, blocked_days, mechanism="tls.reset", hours=(3, 9, 15, 21), **fields):
    return [
        measured(site, "blocked", day, hour, network, mechanism=mechanism, **fields)
        if day in blocked_days
        else measured(site, "ok", day, hour, network, **fields)
        for day in range(1, 15)
        for hour in hours
    ]


def world():
    """In Iran, AS1 and AS2 block news.example from the 8th, each in its own way. AS3 is rarely measured."""
    second_week = range(8, 15)
    return [
        *fortnight("news.example", "AS1", second_week),
        *fortnight("news.example", "AS2", second_week, "dns.bogon", hours=(4, 10, 16, 22)),
        *(measured("news.example", "ok" if day < 8 else "blocked", day, 0, "AS3") for day in (1, 2, 13, 14)),
        *fortnight("news.example", "AS4", []),
        measured("news.example", "blocked", 5, 0, "AS4"),
        *fortnight("www.blog.example", "AS1", range(4, 10), "quic.novel", input="http://www.blog.example/a"),
        *fortnight("www.blog.example", "AS1", [], hours=[1], input="https://www.blog.example/b"),
        *fortnight("fine.example", "AS1", [], hours=[2]),
        *fortnight("Telegram", "AS2", range(15), "tcp.reset", test_name="telegram", input=None),
        measured("Signal", "ok", 1, 0, "AS2", test_name="signal", input=None),
        measured("xn--e1afmkfd.example", "ok", 1, 0, "AS1"),
        measured("dead.example", "down", 1, 0, "AS1"),
        *(measured("fine.example", "ok", day, 0, asn) for asn in SMALL_NETWORKS[:-1] for day in (1, 2, 3)),
        *(measured("vpn.example", "blocked", day, 0, SMALL_NETWORKS[-1]) for day in (1, 2)),
        *(
            measured(f"once-{number}.example", "blocked", 1 + number % 14, number % 24, "AS4")
            for number in range(30)
        ),
        *probe_run(["blocked"] * 6, network="AS5"),
        *(measured("rome.example", "blocked", day, 0, "AS9", probe_cc="IT") for day in (1, 2)),
    ]


def write_report(folder, results, *names, **options):
    sources = find_sources([str(save(folder / "results.jsonl", results))])
    with make_report(sources, outputs=[folder / name for name in names], **options):
        return (folder / names[0]).as_uri()


def write_page(folder, results, **options):
    return write_report(folder, results, "report.html", **options)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "lists").mkdir()
    (folder / "lists" / "global.csv").write_text(
        "url,category_code,category_description\n"
        "https://news.example/,NEWS,News Media\nhttps://vpn.example/,ANON,Circumvention\n"
    )
    save(folder / "results.jsonl", world())
    run("report", "results.jsonl", "-o", "report.html", "--test_lists", ".", cwd=folder)
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    with local_browser() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Whatever a test does, the page must log no error and ask for nothing but itself."""
    problems, pages = [], []

    def visit(url, options=None, **view):
        pages.append(page := browser.new_page(offline=True, **options or {}))
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
        page.goto(f"{url}#{urlencode(view)}" if view else url)
        page.wait_for_selector("#loading", state="hidden")
        return page

    yield visit
    for page in pages:
        page.close()
    assert problems == []


def text(page, selector):
    return " ".join(page.inner_text(selector).split())


def rows(page, table):
    found = page.locator(f"table.{table} > tbody > tr:first-child").all_inner_texts()
    return [" ".join(row.split()) for row in found]


def links(locator):
    """The last part of each address; for a measurement, the name that `measured` gave it."""
    hrefs = locator.locator("a").evaluate_all("all => all.map(a => a.href)")
    return [href.rpartition("/")[2].removeprefix(uid("")).replace("_example", ".example") for href in hrefs]


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def download(page):
    with page.expect_download() as started:
        page.click("#download")
    return read_csv(started.value.path())


def test_every_figure_follows_the_network(visit, url):
    page = visit(url)
    assert page.title() == "Signs of blocking in Iran (IR)"
    assert page.locator(".tile b").all_inner_texts()[:3] == ["3", "1", "30"]
    assert re.search(r"news.example \S+ and others on \d networks", text(page, "#timeline"))
    assert rows(page, "outages") == ["AS5 2024-01-01 05:00 to 05:00 6 6 6"]

    page.select_option("#filter-network", label="AS1 Northern Telecom")
    assert page.locator(".tile b").all_inner_texts() == ["2", "0", "36.9%", "1"]
    assert text(page, "#daily .legend") == "blocked 52 ok 89 down 1 unknown 0 connection failing 0"
    mechanisms = [row.split() for row in rows(page, "mechanisms")]
    assert [(row[0], *row[-2:]) for row in mechanisms] == [
        ("tls.reset", "28", "1"),
        ("quic.novel", "24", "1"),
    ]
    assert [row.split()[0] for row in rows(page, "networks")] == ["AS1"]
    assert rows(page, "categories")[-1].startswith("News Media 1 of 1 28/56")
    assert rows(page, "outages") == rows(page, "apps") == []
    assert "AS2" not in text(page, "#timeline")


def test_a_site_is_graded_for_the_chosen_network_and_mechanism(visit, url):
    page = visit(url, network="AS4", category="NEWS")
    assert rows(page, "sites")[0].startswith("news.example News Media single 1/57")
    assert rows(page, "incidents") == []

    page.select_option("#filter-network", "")
    page.select_option("#filter-mechanism", "dns.bogon")
    assert rows(page, "sites")[0].startswith("news.example News Media repeated 28/28")
    assert text(page, "#daily .legend").startswith("blocked 28 blocked another way 31 ok 114")
    page.select_option("#filter-network", "AS1")
    assert rows(page, "sites") == [] and page.locator(".alarm").count() == 0


def test_grades_and_counts_are_those_of_the_command_line(visit, tmp_path):
    chance, results = random.Random(1), []
    for number in range(250):
        for network in ("AS1", "AS2", "AS3"):
            for path in "abc"[: chance.randint(1, 3)]:
                shares, turn = chance.choices([0, 0, 0.15, 0.5, 0.95], k=2), chance.randint(1, 8)
                for day in chance.choices(range(1, 9), k=chance.choice([0, 1, 2, 4, 14])):
                    blocked = chance.random() < shares[day < turn]
                    verdict = "blocked" if blocked else chance.choice(["ok"] * 5 + ["down"])
                    fields = {"input": f"https://s{number}.example/{path}", "http_status": 200}
                    fields |= {"measurement_start_time": None} if chance.random() < 0.05 else {}
                    results.append(result(f"s{number}.example", verdict, day, network, **fields))
    results += probe_run(["blocked"] * 6, network="AS2")
    # A block of a few hours, which only its incident makes a finding.
    results += [
        measured("brief.example", "blocked" if day == 5 and 8 <= hour < 15 else "ok", day, hour, network)
        for day, hour, network in product(range(1, 9), range(24), ("AS1", "AS2", "AS3"))
    ]
    # A poor server, whose failures fall in a row only on one small network.
    results += [measured("poor.example", "blocked", day, 1, "AS3") for day in (1, 2, 3)]
    for network in ("AS1", "AS2"):
        results += fortnight("poor.example", network, [])
        results += [measured("poor.example", "blocked", day, 12, network) for day in range(1, 15)]
    # The same rows twice, and further uploads of some under another uid.
    named = [replace(each, measurement_uid=f"a{number}") for number, each in enumerate(results)]
    uploads = [replace(each, measurement_uid=f"b{number}") for number, each in enumerate(results[::5])]
    results = named + named[::9] + uploads
    page = visit(write_report(tmp_path, results, "report.html", "all.csv"))
    write_report(tmp_path, results, "AS2.csv", selection=Selection(networks=frozenset({2})))

    numbers = ["measurements", "blocked", "ok", "down", "connection_failing", "blocked_share", "share_low"]
    numbers += ["share_high", "networks_blocked", "networks_tested", "days_blocked", "days_tested"]

    def figures(table):
        return {
            row["site"]: [
                row["evidence"],
                row["mechanisms"],
                row["first_blocked"],
                row["blocked_during"],
                row["ok_during"],
                *(float(row[name] or -1) for name in numbers),
            ]
            for row in table
        }

    for network in ("", "AS2"):
        page.select_option("#filter-network", network)
        expected = figures(read_csv(tmp_path / f"{network or 'all'}.csv"))
        assert {row[0] for row in expected.values()} == {
            "repeated",
            "sporadic",
            "single",
            "connection_failing",
        }
        assert figures(download(page)) == {
            site: pytest.approx(row, abs=2e-4) for site, row in expected.items()
        }


def shown(page):
    boxes = page.locator("#filters :is(input, select)").evaluate_all("all => all.map(box => box.value)")
    return page.title(), boxes, page.inner_text("main")


def test_a_link_a_reload_and_back_restore_the_view(visit, url):
    page = visit(url)
    steps = [
        lambda: page.select_option("#filter-network", "AS1"),
        lambda: page.select_option("#filter-mechanism", "tls.reset"),
        lambda: page.locator("#filter-search").press_sequentially("news"),
        lambda: page.click(".opener"),
        lambda: page.select_option("#filter-country", "IT"),
    ]
    views = []
    for step in steps:
        views.append((page.url, shown(page)))
        step()
    assert page.title().startswith("Signs of blocking in Italy") and "AS1" not in page.url

    address, with_open_site = views[-1]
    assert shown(visit(url, **dict(re.findall(r"(\w+)=([^&]+)", address)))) == with_open_site
    page.goto("about:blank")
    page.go_back()
    page.reload()
    page.wait_for_selector("#tiles b")
    for address, view in reversed(views):
        page.go_back()
        expect(page).to_have_title(view[0], timeout=60_000)
        assert (page.url, shown(page)) == (address, view)


def test_an_address_that_does_not_fit_the_report_is_pointed_out(visit, url):
    page = visit(url, country="it", network="AS1", site=HOSTILE)
    assert page.title() == "Signs of blocking in Italy (IT)"
    assert "network “AS1”" in text(page, "#missing") and HOSTILE in text(page, "#missing")


def test_search_takes_what_people_paste(visit, url):
    page = visit(url)
    for site, spellings in {
        "news.example": [
            *(
                "www.news.example",
                " NEWS.example. ",
                "news.example:8443",
                "news.example?a=b",
                "*.news.example",
            ),
            *(
                "HTTPS://me@www.news.example:443/a b/c?d=http://fine.example/#e",
                "<news[.]example>",
                "\u200enews",
            ),
        ],
        "www.blog.example": ["blog.example", "//blog.example/a"],
        "пример.example": ["https://www.ПРИМЕР.example/путь", "xn--e1afmkfd.example", "приме"],
        "Telegram": ["telegram"],
    }.items():
        for spelling in spellings:
            page.fill("#filter-search", spelling)
            assert page.locator(".opener").all_inner_texts() == [site], spelling
            assert page.inner_text(".answer bdi") == site


def test_search_tells_not_tested_from_not_blocked_and_from_filtered_out(visit, url):
    page = visit(url)
    for network, mechanism, search, answer in [
        (
            "",
            "",
            "news.example",
            "Blocked repeatedly: news.example, tested on 4 networks. 58 of 58 .*it lasted.*Still blocked",
        ),
        ("", "", "fine.example", "Tested, not blocked"),
        ("", "", "dead.example", "Tested, but with no clear result"),
        ("", "", "ews.example", "Not tested"),
        ("", "", "m.news.example", "Not tested.*similar name: 1 site"),
        ("", "", "rome.example", "Not tested.*See it in Italy"),
        ("AS1", "dns.bogon", "news.example", "Filtered out.*never blocked by dns.bogon on AS1"),
        ("AS2", "", "fine.example", "Filtered out.*no measurement on AS2 Mobile One"),
    ]:
        page.select_option("#filter-network", network)
        page.select_option("#filter-mechanism", mechanism)
        page.fill("#filter-search", search)
        assert re.match(answer, text(page, "#answer"))
    page.click("text=Show it without the filters")
    assert text(page, "#answer").startswith("Tested, not blocked")


def test_a_start_date_links_to_the_measurements_on_either_side(visit, url):
    page = visit(url)
    news, blog, telegram = (page.locator("table.incidents tbody").nth(index) for index in range(3))
    # AS3's last clean measurement is of the 2nd.
    assert "Began between 2024-01-07 and 2024-01-08" in news.inner_text()
    assert links(news)[:2] == ["news.example_AS2_7_22", "news.example_AS1_8_3"]
    assert "Ended between 2024-01-09 and 2024-01-10" in blog.inner_text()
    assert "Start unknown; first seen blocked on 2024-01-01" in telegram.inner_text()

    for key, value in (("network", "AS2"), ("mechanism", "dns.bogon")):
        page.select_option(f"#filter-{key}", value)
        assert links(news)[:2] == ["news.example_AS2_7_22", "news.example_AS2_8_4"]
        page.click("#clear")


def test_an_open_site_shows_which_urls_were_blocked_and_examples_from_first_to_last(visit, url):
    page = visit(url, site="www.blog.example")
    assert [row.split()[:2] for row in rows(page, "site-urls")] == [
        ["http://www.blog.example/a", "24/56"],
        ["https://www.blog.example/b", "0/14"],
    ]
    assert links(page.locator(".reason")) == ["www_blog.example_AS1_4_3", "www_blog.example_AS1_9_21"]


def test_apps_are_a_group_of_their_own(visit, url):
    page = visit(url, network="AS2")
    assert [row.split()[:3] for row in rows(page, "apps")] == [
        ["Telegram", "repeated", "56/56"],
        ["Signal", "not", "blocked"],
    ]
    assert [row.split()[0] for row in rows(page, "sites")] == ["news.example"]
    page.click("#apps .opener")
    assert "test_name=telegram" in links(page.locator("#detail"))[-1]


def test_the_download_has_the_whole_view_however_little_is_on_screen(visit, url):
    page = visit(url, network="AS4")
    table = download(page)
    assert len(rows(page, "sites")) == 20 and len(table) == 31
    assert {(row["evidence"], row["filters"]) for row in table} == {("single", "network AS4")}


def printed(page, path):
    page.pdf(path=path, prefer_css_page_size=True)
    sheets = PdfReader(path).pages
    assert {(round(sheet.mediabox.width), round(sheet.mediabox.height)) for sheet in sheets} == {(595, 842)}
    return " ".join(word for sheet in sheets for word in sheet.extract_text().split())


def test_print_holds_every_row_and_network_and_names_the_filters(visit, url, tmp_path):
    page = visit(url)
    paper = printed(page, tmp_path / "all.pdf")
    assert all(f"once-{number}.example" in paper for number in range(30))
    assert all(network in paper for network in SMALL_NETWORKS)
    assert "single: AS4 1/57" in paper and "loads nothing from the network" in paper
    assert len(rows(page, "sites")) == 20

    page.select_option("#filter-network", "AS2")
    paper = printed(page, tmp_path / "AS2.pdf")
    assert "Filters: network AS2 Mobile One" in paper and "Find a site" not in paper
    assert paper.count("(IR): network AS2 Mobile One") == len(PdfReader(tmp_path / "AS2.pdf").pages)


def test_on_a_phone_nothing_scrolls_sideways_and_the_sites_name_stays_in_view(visit, url):
    page = visit(url, PHONE)
    page.tap("#sites >> text=news.example")
    page.tap("#detail summary")
    assert rows(page, "site-days")[7].split()[:3] == ["2024-01-08", "8", "4"]
    too_wide = "all => all.filter(each => each.getBoundingClientRect().right > 360).length"
    assert page.locator("body *").evaluate_all(too_wide) == 0
    page.locator("#detail a").last.scroll_into_view_if_needed()
    assert 0 <= page.locator("#detail-name").bounding_box()["y"] < 50
    assert page.locator("[title]").count() == 0


def test_networks_that_block_come_first_and_all_can_be_reached(visit, url):
    page = visit(url)
    assert {row.split()[0] for row in rows(page, "networks")[:4]} == {"AS1", "AS2", "AS3", "AS129"}
    columns = page.locator("#sites th.cell bdi:first-child")
    seen = columns.all_inner_texts()
    while page.get_attribute("[id='sites:Next']", "aria-disabled") == "false":
        page.click("[id='sites:Next']")
        seen += columns.all_inner_texts()
    assert set(seen[:4]) == {"AS1", "AS2", "AS3", "AS129"} and seen[4:] == ["AS4", "AS5"]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    # A small laptop has no room for the columns, so each row names its first networks.
    page.set_viewport_size({"width": 1100, "height": 700})
    expect(page.locator("#apps .chips").first).to_have_text("AS2 56/56", timeout=60_000)


def test_the_keyboards_focus_follows_what_opens(visit, url):
    page = visit(url)
    for opener in ("#timeline button.link", "#sites .opener"):
        page.locator(opener).first.press("Enter")
        expect(page.locator("#detail")).to_be_focused()
        expect(page.locator("#detail-name")).to_be_in_viewport()
        page.keyboard.press("Escape")
        expect(page.locator(opener).first).to_be_focused()
    page.press("#sites >> text=Show all", "Enter")
    expect(page.locator("#sites .opener").nth(20)).to_be_focused()
    page.press("#networks >> text=Mobile One >> ..", "Enter")
    assert text(page, ":focus") == "AS2 Mobile One"
    page.press("#clear", "Enter")
    assert text(page, ":focus").startswith("No filters")


def test_it_explains_the_mechanisms_credits_ooni_and_says_what_went_into_it(visit, url):
    page = visit(url)
    assert f"tls.reset {Mechanism.TLS_RESET.meaning}" in text(page, "#key")
    assert "quic.novel The site or app could not be reached" in text(page, "#key")
    about = text(page, "#about")
    for words in (
        "OONI",
        "CC BY-NC-SA",
        "Citizen Lab",
        "results.jsonl",
        "model-a",
        "prints-a",
        "--test_lists",
    ):
        assert words in about
    assert "Left out of the page" not in about


def test_past_its_limits_it_says_what_is_left_out_and_still_counts_everything(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "MOST_URLS", 2)
    monkeypatch.setattr(evidence, "MOST_EXAMPLE_GROUPS", 1)
    results = [result("a.example", "blocked", input=f"http://a.example/{number}") for number in range(5)]
    results += [result("a.example", "blocked", network="AS2", mechanism="dns.bogon")]
    page = visit(write_page(tmp_path, results), site="a.example")
    assert "2 of the 6 URLs" in text(page, "#about") and "1 of the 2 combinations" in text(page, "#about")
    assert rows(page, "site-urls")[0].startswith("Other URLs, together 4/4")
    assert "holds no example" in text(page, "#detail")


def test_past_its_limit_on_sites_it_keeps_the_findings_and_warns(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "MOST_SITES", 3)
    page = visit(write_page(tmp_path, world()), network="AS2")
    assert "holds 3 of the" in text(page, "header")
    assert page.locator(".opener").all_inner_texts() == ["Telegram", "Signal", "news.example"]
    assert "first blocked 2024-01-08 04:00 on AS2" in text(page, "#timeline")
    page.fill("#filter-search", "fine.example")
    assert text(page, "#answer").startswith("Not tested, or left out")


def test_a_report_of_some_results_says_so_and_shows_its_comparison(visit, tmp_path):
    selection = Selection(networks=frozenset({2}), domains=frozenset({"news.example"}))
    page = visit(write_page(tmp_path, world(), selection=selection, compare_day=date(2024, 1, 8)))
    assert "network AS2; domain news.example" in text(page, "header")
    assert rows(page, "comparison") == ["news.example newly blocked AS2 0/28 28/28 began 2024-01-08 04:00"]
    assert "AS1" not in text(page, "main")
    page.fill("#filter-search", "fine.example")
    assert text(page, "#answer").startswith("Not tested, or left out") and rows(page, "comparison") == []


def test_text_from_measurements_stays_text(visit, tmp_path):
    fields = ["reason", "probe_asn", "probe_network_name", "model_version", "input"]
    hostile = dict.fromkeys(fields, HOSTILE) | {
        "measurement_uid": None,
        "report_id": f"20240101T000000Z_{UNSPACED}",
    }
    results = fortnight(HOSTILE, "AS1", range(8, 15), HOSTILE, **hostile)
    results += [
        result("__proto__", "blocked", mechanism="__proto__", reason=each) for each in ["constructor"]
    ]
    results += [
        result(f"{n}.example", "blocked", reason=each, http_status=1) for n, each in enumerate(FORMULAS)
    ]
    url = write_page(tmp_path, results)
    page = visit(url, site=HOSTILE)
    assert page.inner_text("#detail-name") == page.inner_text(".reason bdi") == HOSTILE
    hosts = page.locator("a").evaluate_all("all => all.map(a => a.origin)")
    assert set(hosts) == {"https://explorer.ooni.org", "https://ooni.org", "https://creativecommons.org"}
    assert {row["reason"] for row in download(page)} == {HOSTILE, "constructor", *map(guard, FORMULAS)}

    plain = visit(url, {"java_script_enabled": False})
    assert "28/28" in plain.inner_text("body") and HOSTILE in plain.inner_text(".plain")
    assert page.locator("img").count() == plain.locator("img").count() == 0


@pytest.mark.parametrize(
    ("only", "words"),
    [
        (result("a.example", "blocked"), "1 seen blocked once"),
        (result("a.example", "down"), "No measurement shows blocking"),
        (result("a.example", "blocked", measurement_start_time=None), "No measurement has a usable time"),
        (result("", "error"), "No measurement to show"),
    ],
)
def test_thin_results_make_a_page_with_nothing_that_looks_like_a_finding(visit, tmp_path, only, words):
    page = visit(write_page(tmp_path, [only]), site="a.example")
    assert words in page.inner_text("body") and not re.search("NaN|undefined|null", page.inner_text("body"))
    assert page.locator("table :is(.heat3, .heat4), .alarm").count() == 0


FORGED = {"verdict": "blocked", "mechanism": "dns.bogon", "address": "10.10.34.35"}


def changing(site, day, network):
    """moved.example gets a false address from the 3rd, and resets from the 9th. AS3 starts on the 8th."""
    if network == "AS3" and day < 8:
        return None
    if site == "moved.example":
        return "ok" if day < 3 else FORGED if day < 9 else "tls.reset"
    if site == "freed.example":
        return "tcp.reset" if day < 10 or network != "AS1" else "ok"
    if site == "late.example":
        return "unknown" if day < 8 else "tls.reset"
    return "ok"


def changing_world():
    sites = ["moved.example", "freed.example", "late.example", "t.co", "t.com", "fine.example"]
    twice = result("twice.example", "blocked", 2, measurement_uid=uid("a"))
    return [
        *watched(changing, sites, networks=("AS1", "AS2", "AS3")),
        *(twice, replace(twice, measurement_uid=uid("b"))),
        *probe_run(["blocked"] * 6, network="AS5"),
        result("site-0.example", "ok", 3),
        # Weeks later, in another country.
        result("fine.example", "ok", probe_cc="IT", measurement_start_time="2024-03-01 00:00:00"),
    ]


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("changes")
    sheet = folder / "sheet.csv"
    sheet.write_text(f"measurement_uid,censored\n{uid('t.com-AS1-2-3')},yes\n{uid('t.com-AS1-2-6')},\n")
    options = {"compare_day": date(2024, 1, 8), "labels": [sheet]}
    return write_page(folder, changing_world(), **options), folder


def test_a_mechanism_has_its_own_dates_counts_links_and_changes(visit, changes):
    page = visit(changes[0], country="IR", search="moved.example", mechanism="tls.reset")
    assert "144 of 144 measurements blocked" in text(page, "#answer")
    assert "in this way from 2024-01-09, and in another before. Still blocked on 2024-01-14" in text(
        page, "#answer"
    )
    assert links(page.locator("#timeline")) == ["moved.example_AS1_9_0", "moved.example_AS3_14_21"]
    assert rows(page, "comparison")[0].startswith("moved.example now blocked this way AS1 and AS2")
    assert rows(page, "signatures") == []

    page.select_option("#filter-mechanism", "dns.bogon")
    assert "Began between 2024-01-02 and 2024-01-03" in text(page, "#timeline")
    assert "in this way until 2024-01-08, and in another after" in text(page, "#timeline")
    assert "now blocked another way" in rows(page, "comparison")[0]
    assert "0 newly blocked, 0 unblocked" in text(page, "#comparison")


@pytest.mark.parametrize("network", ["", "AS1", "AS3"])
def test_what_changed_is_what_the_terminal_says(visit, changes, network):
    url, folder = changes
    sentence = {
        "": "0 newly blocked, 1 unblocked. Not compared: 1 finding with no decided result before.",
        "AS1": "0 newly blocked, 1 unblocked. Not compared: 1 finding with no decided result before.",
        "AS3": "Nothing could be compared",
    }[network]
    page = visit(url, country="IR", network=network)
    assert sentence in text(page, "#comparison")
    if network != "AS3":
        options = {"country": "IR", "asn": network or None, "compare": "2024-01-08"}
        data = blocksight.report(folder / "results.jsonl", folder / "terminal.md", **options)
        assert text(page, "#comparison > p") in (folder / "terminal.md").read_text()
        [change], [row] = data["comparison"]["changes"], rows(page, "comparison")
        assert ("still blocked on AS2" in row) == bool(change["blocked_throughout"]) == (not network)
        assert f"{change['after']['blocked']}/{change['after']['measurements']} ended 2024-01-10 00:01" in row
        assert page.get_attribute("#comparison a", "href") == change["link"]


def test_answers_say_no_more_than_is_known(visit, changes):
    page = visit(changes[0], country="IR")
    for search, answer in {
        "twice.example": "Blocked more than once",
        "late.example": "Blocked repeatedly.*Start unknown; first seen blocked on 2024-01-08. Still blocked",
        "site-0.example": "Tested, not blocked",
        "site-1.example": "Tested only while the probe's whole connection was failing",
        "t.com": "Blocked once.*1 verdict corrected from ok to blocked",
        "t.c": "Not tested.*Did you mean t.co.*Did you mean t.com",
        "t.co": "Tested, not blocked[^:]*: t.co,",
    }.items():
        page.fill("#filter-search", search)
        assert re.match(answer, text(page, "#answer"))
    assert "280 measurements of 1 site" in text(page, "#showing")
    assert "blank" not in text(page, "header")


def test_a_link_to_a_site_without_a_finding_opens_it_and_says_so(visit, changes):
    page = visit(changes[0], country="IR", site="fine.example")
    assert text(page, "#answer").startswith("Tested, not blocked") and page.is_visible("#detail")
    page.click("#close")
    assert "fine.example" not in text(page, "main")
    page = visit(changes[0], country="IR", site="fine.example", network="AS5")
    assert re.match("Filtered out.*no measurement on AS5", text(page, "#answer"))
    assert "corrected from ok to blocked" in text(visit(changes[0], country="IR", site="t.com"), "#detail")


def test_search_finds_an_incidents_id(visit, changes):
    url, folder = changes
    [incident] = blocksight.incidents(folder / "results.jsonl", domain="moved.example")
    page = visit(url, country="IT", search=f"https://desk.example/incidents/{incident.id.upper()}.html")
    page.click("text=See it in Iran")
    assert page.locator(".opener").all_inner_texts() == ["moved.example"]
    page.fill("#filter-search", "20240101-0123456789ab")
    assert text(page, "#answer").startswith("Not found")


def test_new_signatures_are_listed_for_the_network_and_saved_as_fingerprints(visit, changes):
    page = visit(changes[0], country="IR", network="AS3")
    assert rows(page, "signatures")[0].startswith(
        "10.10.34.35 forged address new 8 moved.example AS3 2024-01-08"
    )
    with page.expect_download() as started:
        page.click("#save-fingerprints")
    assert load_fingerprints(started.value.path()).sinkhole(["10.10.34.35"])
    packed = page.locator("#data").text_content()
    assert b"private-key" not in zlib.decompress(base64.b64decode(packed))


def test_a_shutdown_comes_first_and_its_days_are_marked(visit, tmp_path):
    results = watched(lambda _, day, __: day not in (11, 12) and "ok", ["a.example"], hours=range(24))
    page = visit(write_page(tmp_path, results))
    assert text(page, "main").startswith("Measurements stopped arriving from IR")
    assert "2024-01-11 to 2024-01-12" in text(page, "#events") and "ioda" in page.get_attribute(
        "#events a", "href"
    )
    assert page.locator("#daily rect.is-dark").count() and "measurements missing" in text(page, "#daily")
    assert "No measurement shows blocking" not in text(page, "main")


def test_a_wave_leads_to_its_sites_and_a_dismissed_incident_is_no_finding(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(judgements, "MOST_LINKED_PARTS", 0)
    sites = [f"site-{number}.example" for number in range(12)]
    own = {"report_id": "our-lab", "measurement_uid": None}
    results = watched(
        lambda site, day, _: "tls.reset" if site in sites[:5] and day > 3 else "ok", sites, 5, **own
    )
    dismissed, *others = blocksight.incidents(results)
    with open_selected(find_sources([save(tmp_path / "r.csv", results)]), None, [], []) as database:
        report = build_report(database, incidents=[replace(dismissed, triage="dismissed"), *others])
        write_outputs(report, [tmp_path / "report.html"])
    page = visit((tmp_path / "report.html").as_uri())
    page.click("#events >> text=Show its sites")
    assert set(page.locator(".opener").all_inner_texts()) == {each.site for each in others}
    for search in (dismissed.id, dismissed.site):
        page.fill("#filter-search", search)
        assert re.match("No finding.*dismissed", text(page, "#answer"))
    page.click(".opener")
    assert page.locator("a").count() == 0 and "OONI" not in text(page, "body")
    assert "with the most blocked measurements link to them" in text(page, "#about")
