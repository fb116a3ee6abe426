import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.exceptions import HTTPException
from starlette.requests import Request

from blocksight.analysis.desk.access import reviewer_of
from blocksight.analysis.desk.server import check_address, serving
from blocksight.core.errors import InvalidInputError
from support.incidents import announce, block, set_status

NEWS = block("news.example")
PAGE = f"incidents/{NEWS.id}.html"
DISMISSAL = {"seen": {NEWS.id: "open"}, "action": "dismiss", "by": "Sara"}


@pytest.fixture
def client(record, publish):
    set_status(record, public_url="https://desk.example/iran")
    announce(record, NEWS)
    publish()
    with (
        serving(record.folder, "127.0.0.1", 0, None) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        yield client


def test_the_published_files_are_served_and_nothing_else(record, client):
    others = ("results/2025-01-01.parquet", "notes.html", "incidents/draft.html", ".watch/ledger.json")
    for name in ("report.html", *others):
        (record.folder / name).parent.mkdir(exist_ok=True)
        (record.folder / name).write_text("kept")

    for path in ("", "index.html", "incidents.atom", "report.html", PAGE):
        assert client.get(path).content == (record.folder / (path or "index.html")).read_bytes()
    assert client.head("incidents.atom").headers["content-type"] == "application/atom+xml"
    escapes = ("incidents/..%2Fnotes.html", "incidents/%2E%2E/notes.html", "incidents/%00.html", "incidents/")
    for path in (*others, *escapes, ".watch/record.sqlite3", "docs", "openapi.json"):
        assert client.get(path).status_code == 404, path


def test_an_unchanged_page_is_not_sent_again(record, client):
    known = {"If-None-Match": client.get("").headers["etag"]}
    assert client.get("", headers=known).status_code == 304
    client.post("triage/decide", json=DISMISSAL)
    assert client.get("", headers=known).status_code == 200


def test_a_messages_link_works_before_the_watcher_has_written_the_page(record, client):
    announce(record, late := block("late.example"))
    assert "late.example is blocked" in client.get(f"incidents/{late.id}.html").text


@pytest.mark.parametrize("headers", [{"Host": "desk.example"}, {"X-Forwarded-For": "192.0.2.1"}])
def test_readers_behind_a_proxy_get_only_what_is_published(record, client, headers):
    page = client.get(PAGE, headers=headers)
    assert page.status_code == 200 and "blocksight-triage" not in page.headers
    assert client.get(f"triage/form?incident={NEWS.id}", headers=headers).status_code == 403
    assert client.post("triage/decide", json=DISMISSAL, headers=headers).status_code == 403
    assert record.decisions(NEWS.id) == []


def test_a_proxy_that_speaks_http_1_0_gets_no_triage(desk):
    with socket.create_connection(("127.0.0.1", urlsplit(desk).port)) as proxy:
        proxy.sendall(b"GET /triage/form HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert b" 403 " in proxy.recv(100)


def test_a_bad_request_is_explained_and_changes_nothing(record, client):
    for change, status, words in [
        ({"seen": {NEWS.id: "open", "nothing": "open"}}, 404, "no incident 'nothing'"),
        ({"action": "delete"}, 422, "confirm"),
        ({"by": " "}, 400, "name"),
        ({"note": "x" * 5_000}, 400, "at most"),
        ({"note": "x" * 1_000_000}, 413, "at most"),
    ]:
        answer = client.post("triage/decide", json=DISMISSAL | change)
        assert answer.status_code == status and words in answer.text
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert client.post("triage/decide", json=DISMISSAL, headers=headers).status_code == 403
    assert record.decisions(NEWS.id) == []


def test_of_decisions_made_at_once_one_wins_and_every_note_is_kept(record, client):
    def send(action):
        return client.post("triage/decide", json=DISMISSAL | {"action": action, "note": "n"}).status_code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(send, ["confirm", "dismiss", *["note"] * 4])) == [204] * 5 + [409]
    assert len(record.decisions(NEWS.id)) == 5


def test_off_loopback_a_token_is_needed(record):
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "desk.example"):
        with pytest.raises(InvalidInputError, match="needs a token"):
            check_address(host, None)
        check_address(host, "s3cret")
    for host in ("127.0.0.1", "::1", "localhost"):
        check_address(host, None)


def test_a_token_guards_everything(record, publish):
    announce(record, NEWS)
    publish()
    with (
        serving(record.folder, "127.0.0.1", 0, "s3cret") as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        for auth in (None, ("s3cret", ""), ("Sara", "s3cre")):
            for path in ("", "incidents.atom", PAGE, "triage/form"):
                assert client.get(path, auth=auth).status_code == 401
            assert client.post("triage/decide", json=DISMISSAL, auth=auth).status_code == 401
        assert client.get("incidents.atom", auth=("", "s3cret")).status_code == 200
        assert client.post(
            "triage/decide", json=DISMISSAL, headers={"Authorization": "Bearer s3cret"}
        ).is_success


def test_a_busy_port_is_named(record, desk):
    with (
        pytest.raises(InvalidInputError, match="already in use"),
        serving(record.folder, "127.0.0.1", urlsplit(desk).port, None),
    ):
        pass


@given(
    st.sampled_from([b"", b"Basic ", b"Bearer ", b"[", b"localhost."]),
    st.binary(max_size=20),
    st.sampled_from([None, "s3cret"]),
)
def test_odd_headers_are_refused(start, rest, token):
    headers = [(b"authorization", start + rest), (b"host", start + rest)]
    with pytest.raises(HTTPException):
        reviewer_of(Request({"type": "http", "headers": headers}), token, None)
