"""/docs in a real browser that can reach nothing but loopback."""

import gzip
import json
from itertools import islice

import jsonschema
import pytest
from playwright.sync_api import expect, sync_playwright

from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support import services
from support.programs import require_program

MARKUP = "<img src=x onerror=alert(1)>"
ROW = json.loads(EXAMPLE_MEASUREMENT) | {"probe_network_name": MARKUP}
PATIENCE_MS = services.PATIENCE * 1000


@pytest.fixture(scope="module")
def page():
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-background-networking"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=require_program("chromium", "chromium"), args=offline
        )
        page, faults = browser.new_page(viewport={"width": 375, "height": 700}), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield page
        assert not faults


def press(page, button, status):
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.get_by_role("status")).to_contain_text(status, timeout=PATIENCE_MS)


@pytest.mark.parametrize("path", ["/docs", "/docs/"])
def test_a_pasted_measurement_gets_its_verdict(page, stack, path):
    page.goto(stack["grpc-hop"].url + path)
    page.get_by_label("Paste an OONI measurement").fill(json.dumps(ROW, indent=2))
    press(page, "Classify", "1 result")
    shown = page.get_by_role("article").inner_text()
    assert all(text in shown for text in ("blocked", "tls.reset", "was reset", MARKUP))
    assert page.locator("img").count() == 0
    press(page, "Explain", "1 result")
    assert page.get_by_role("article").get_by_role("table").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def verdicts(page):
    return [text.split(":")[0] for text in page.locator("h3").all_inner_texts()]


def test_the_empty_box_tries_the_example_and_a_paste_does_not_merge_with_it(page, stack):
    page.goto(stack["grpc-hop"].url + "/docs")
    press(page, "Classify", "1 result")
    assert Mechanism.TLS_RESET.meaning in page.get_by_role("article").inner_text()
    page.locator("textarea").click()
    page.keyboard.insert_text(json.dumps({"raw_measurement": EXAMPLE_MEASUREMENT}))
    assert verdicts(page) == []
    press(page, "Classify", "1 result")
    assert verdicts(page) == ["blocked"]


def test_each_file_gets_its_own_verdicts_and_a_cut_line_fails_alone(page, stack, tmp_path):
    lines = f"\ufeff{EXAMPLE_MEASUREMENT}\r\n{EXAMPLE_MEASUREMENT[:-5]}\r\n{EXAMPLE_MEASUREMENT}\r\n"
    files = {
        "rows.jsonl.gz": (gzip.compress(lines.encode()), ["blocked", "error", "blocked"]),
        "array.json": (json.dumps([ROW, ROW], indent=2).encode("utf-16"), ["blocked", "blocked"]),
    }
    page.goto(stack["grpc-hop"].url + "/docs")
    for name, (content, expected) in files.items():
        (tmp_path / name).write_bytes(content)
        page.get_by_label("Or open a file").set_input_files(tmp_path / name)
        expect(page.get_by_role("article")).to_have_count(0)
        press(page, "Classify", f"{len(expected)} results")
        assert verdicts(page) == expected


@pytest.mark.parametrize(
    ("pasted", "message"),
    [
        ('{\n  "input": "https://news.example/",\n  "test_keys": {]\n}', "line 3"),
        ("https://explorer.ooni.org/m/20260101000000.000000_IT_webconnectivity_0123456789abcdef", "Explorer"),
    ],
)
def test_a_bad_paste_is_explained(page, stack, pasted, message):
    page.goto(stack["grpc-hop"].url + "/docs")
    page.locator("textarea").fill(pasted)
    press(page, "Classify", message)


def test_the_predictors_page_asks_for_the_token_and_sends_its_example(page, tmp_path):
    (tmp_path / "token").write_text("s3cret")
    with services.predictor("--token_file", tmp_path / "token") as predictor:
        page.goto(predictor.url + "/docs")
        press(page, "Send", "needs a token")
        page.get_by_label("Token").fill("guess")
        press(page, "Send", "token is wrong")
        page.get_by_label("Token").fill("s3cret")
        press(page, "Send", "Answered")
        assert "probabilities" in page.locator("pre").inner_text()


def test_the_schema_in_openapi_takes_real_rows_and_refuses_a_misshapen_one(stack, shared_data):
    api = json.loads(stack["grpc-hop"].request("GET", "/openapi.json")[2])
    validator = jsonschema.Draft202012Validator(api | {"$ref": "#/components/schemas/Measurement"})
    for name in ("other_tests/more.jsonl.gz", "kenya/2024_telegram.jsonl.gz"):
        with gzip.open(shared_data / name) as lines:
            for line in islice(lines, 10):
                validator.validate(json.loads(line))
    for path in sorted((shared_data / "field").glob("*.json")):
        validator.validate(json.loads(path.read_text()))
    assert not validator.is_valid(ROW | {"test_keys": {"queries": [{"hostname": 7}]}})
