import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blocksight.core.errors import InvalidInputError
from blocksight.core.results.write import write_csv
from blocksight_transformer.fingerprints import load_fingerprints
from support.measurements import ARTICLE, ELSEWHERE, NOTICE, SIGNED, control, fetch, measurement, query

HTTP = "http://harbour.example/"


def page(body, headers=SIGNED, **keys):
    return measurement(HTTP, [fetch(HTTP, body=body, headers=headers)], **keys)


@pytest.mark.parametrize(
    ("body", "name"), [("<p>See case no. 17/24</p>", "xa_case"), ("<p>Shieldwall 9000</p>", "appliance")]
)
def test_a_match_convicts_and_is_named(judge, body, name):
    assert judge(page(body)).rule != "page.fingerprint"
    result = judge(page(body), fingerprints=True)
    assert result.verdict == "blocked"
    assert name in result.reason
    assert result.fingerprints_version


@pytest.mark.parametrize(
    "document",
    [
        page("<p>Lighthouse</p>"),
        page("<p>Hosted by Moorings</p>", headers={}),
        page(ARTICLE + "ministry-seal.png"),
        page("<p>Shieldwall 9000 banned your IP address for attacking our site</p>"),
        page("<p>Shieldwall 9000 guest WiFi: sign in to get online</p>"),
        page("<p>Shieldwall 9000</p>", {"X-Wall-Id": "1"}, control=control(headers={"X-Wall-Id": "2"})),
        measurement(path=[fetch("https://harbour.example/", body="ministry-seal.png")]),
    ],
    ids=["vague", "harmless", "the control's page", "own firewall", "portal", "own header", "verified TLS"],
)
def test_what_proves_nothing(judge, document):
    result = judge(document, fingerprints=True)
    assert result.rule != "page.fingerprint"
    assert result.verdict == judge(document).verdict


def test_a_harmless_pattern_does_not_hide_a_notice(judge):
    assert judge(page(f"{NOTICE}<p>Hosted by Moorings</p>"), fingerprints=True).verdict == "blocked"


@pytest.mark.parametrize("line_end", ["\r\n", "\n"])
def test_a_provinces_pattern_of_two_lines_matches(judge, fingerprint_folder, line_end):
    with (fingerprint_folder / "fingerprints_http.csv").open("ab") as file:
        file.write(b'two_lines,prov,body,contains,"<hr>\r\n<i>7</i>",5,XA\n')
    assert "two_lines" in judge(page(f"<hr>{line_end}<i>7</i>"), fingerprints=True).reason


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("town,body,contains,abc", "'town' is unknown"),
        ("nat,title,contains,abc", "'title' is unknown"),
        ("nat,body,contains, ", "no pattern"),
        ("nat,body,regexp,a*", "matches an empty text"),
        ("nat,dns,full,10100200100", "neither an address nor a host name"),
        ("nat,body,contains,gesperrt f\xfcr", "save the file as CSV in UTF-8"),
    ],
)
def test_a_fingerprint_that_cannot_be_used_is_named(fingerprint_folder, caplog, cells, cause):
    before = load_fingerprints(fingerprint_folder).version
    with (fingerprint_folder / "fingerprints_http.csv").open("a", encoding="cp1252") as file:
        file.write(f"mine,{cells},5,XA\n")
    assert load_fingerprints(fingerprint_folder).version == before
    [warning] = caplog.messages
    assert "line 8 ('mine') is not used" in warning and cause in warning


def test_a_spreadsheets_copy_is_the_same_set(fingerprint_folder):
    before = load_fingerprints(fingerprint_folder).version
    for path in fingerprint_folder.iterdir():
        header, rows = path.read_text().replace(",", ";").split("\n", 1)
        rows = rows.replace(";nat;", ";NAT;").replace(";full;", ";Full;").replace(";XA", ";xa")
        path.write_text(f"Our list\n\n{header.replace('_', ' ').title()}\n;;\n{rows}", "utf-16")
    assert load_fingerprints(fingerprint_folder).version == before


@given(st.text(" '=,;\"a\n", min_size=1).filter(str.strip))
def test_a_pattern_keeps_its_spaces_and_quotes(tmp_path_factory, pattern):
    path = tmp_path_factory.getbasetemp() / "mine.csv"
    header = ["name", "scope", "location_found", "pattern_type", "pattern"]
    write_csv(header, [["mine", "isp", "body", "full", pattern]], path)
    assert load_fingerprints(path).match("body", pattern).name == "mine"


def test_further_files_in_the_folder_count_and_reach_other_processes(fingerprint_folder, caplog):
    (fingerprint_folder / "mine.csv").write_text(
        "name,scope,location_found,pattern_type,pattern\nstop,isp,redirect_host,full,Stop.example.\n"
    )
    (fingerprint_folder / "notes.csv").write_text("who,what\n")
    fingerprints = pickle.loads(pickle.dumps(load_fingerprints(fingerprint_folder)))
    assert [each.name for each in fingerprints.in_response({"location": "http://stop.example/?a"})] == [
        "stop"
    ]
    assert fingerprints.in_response({"location": "http://stop.example.org/"}) == []
    assert fingerprints.sinkhole(["62.40.50.60"]) and "notes.csv is not used" in caplog.text


def test_a_sinkhole_convicts_unless_the_control_gets_it_too(judge):
    queries = [query("harbour.example", ELSEWHERE)]
    result = judge(page("<p>Hello</p>", queries=queries, control=None), fingerprints=True)
    assert (result.verdict, result.mechanism) == ("blocked", "dns.sinkhole")
    assert "xa_sink" in result.reason
    shared = page(ARTICLE, queries=queries, control=control(ELSEWHERE))
    assert judge(shared, fingerprints=True).verdict == "ok"


def test_the_version_follows_the_content_not_the_line_endings(fingerprint_folder):
    path = fingerprint_folder / "fingerprints_dns.csv"
    before = load_fingerprints(fingerprint_folder).version
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_fingerprints(fingerprint_folder).version == before
    path.write_text(path.read_text() + "new,nat,dns,full,62.1.1.1,5,XA\n")
    assert load_fingerprints(fingerprint_folder).version != before


@pytest.mark.parametrize(
    ("line", "cause"),
    [("x,nat,body,regexp,(,5,", r"line 8 \('x'\) has a bad regular"), ("x,nat,body,glob,a,5,", "'glob'")],
)
def test_a_bad_line_is_named(fingerprint_folder, line, cause):
    path = fingerprint_folder / "fingerprints_http.csv"
    path.write_text(path.read_text() + line)
    with pytest.raises(InvalidInputError, match=cause):
        load_fingerprints(fingerprint_folder)


def test_a_missing_or_foreign_file_is_named(tmp_path):
    with pytest.raises(InvalidInputError, match=r"fingerprints_http\.csv.*fingerprints update"):
        load_fingerprints(tmp_path)
    (tmp_path / "fingerprints_http.csv").write_text("<html>Not found</html>")
    with pytest.raises(InvalidInputError, match="lacks the columns"):
        load_fingerprints(tmp_path)
