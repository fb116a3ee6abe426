"""Results keep their evidence, and nothing that leads to a volunteer."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blocksight_transformer.examination import examine
from blocksight_transformer.fingerprints import load_fingerprints
from blocksight_transformer.pipeline import Pipeline
from support.certificates import chain
from support.measurements import (
    ELSEWHERE,
    NOTICE,
    SITE,
    connect,
    control,
    failed_fetch,
    fetch,
    handshake,
    measurement,
    query,
    redirect,
)

HOST, OWN = "harbour.example", "93.41.27.38"
HTTP = f"http://{HOST}/"
EVIDENCE = ("extent", "address", "certificate_issuer", "redirect_host", "fingerprint", "failure")


def kept(result):
    return {name: value for name in EVIDENCE if (value := getattr(result, name)) is not None}


def intercepted(shown, **keys):
    refused = [handshake(HOST, "ssl_unknown_authority", peer_certificates=shown)]
    return measurement(path=[], tls_handshakes=refused, **keys)


def sent_to(target, **keys):
    return measurement(HTTP, [redirect(HTTP, target, {}), fetch(target, body=NOTICE)], **keys)


def resolved_to(*addresses, **keys):
    connects = [connect(each, failure="connection_refused") for each in addresses]
    return measurement(path=[], queries=[query(HOST, *addresses)], tcp_connect=connects, **keys)


def test_a_clean_load_keeps_none(judge):
    result = judge(measurement())
    assert kept(result) == {}
    assert result.page_model_version


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (
            intercepted(chain(HOST, "Traffic Filter")),
            {"address": SITE, "certificate_issuer": "Traffic Filter", "failure": "tls.certificate"},
        ),
        (resolved_to("1.2.3.4", "127.0.0.1"), {"address": "127.0.0.1", "failure": "dns.bogon"}),
        (
            resolved_to("1.2.3.4", ELSEWHERE),
            {"address": ELSEWHERE, "fingerprint": "xa_sink", "failure": "dns.sinkhole"},
        ),
        (
            sent_to("http://stop.isp.example/line/4711?user=ada"),
            {"redirect_host": "stop.isp.example", "failure": "http.blockpage"},
        ),
        (
            measurement(HTTP, [redirect(HTTP, "http://portal.isp.example/?a")]),
            {"redirect_host": "portal.isp.example", "fingerprint": "xa_portal", "failure": "http.blockpage"},
        ),
    ],
    ids=["certificate", "bogon", "sinkhole", "redirect", "known redirect"],
)
def test_a_block_keeps_what_shows_it(judge, document, expected):
    assert kept(judge(document, fingerprints=True)) == {"extent": "full", **expected}


def test_a_row_without_a_control_keeps_what_failed(judge):
    result = judge(resolved_to(SITE, control=None))
    assert (result.rule, kept(result)) == ("control.missing", {"address": SITE, "failure": "tcp.refused"})


def test_a_known_issuer_convicts_unless_the_control_met_it_too(fingerprint_folder, bundled_runner):
    with (fingerprint_folder / "fingerprints_http.csv").open("a") as file:
        file.write("xa_filter,nat,certificate_issuer,full,Traffic Filter,10,XA\n")
    shown = chain(HOST, "Traffic Filter")
    for_all = control(failure="unknown_error", tls_handshake={f"{SITE}:443": {"status": False}})
    rows = [intercepted(shown, control=None), intercepted(shown, control=for_all)]
    results = Pipeline(None, load_fingerprints(fingerprint_folder)).classify(rows, bundled_runner)
    assert [(each.verdict, each.fingerprint) for each in results] == [
        ("blocked", "xa_filter"),
        ("down", None),
    ]


KNOWN = {"header": {"probe_ip": OWN}}
LEAKS = {
    "the resolver's answer": resolved_to(OWN, **KNOWN),
    "the same, translated": resolved_to("64:ff9b::5d29:1b26", **KNOWN),
    "a router in the home's prefix": resolved_to("2a00:41:27::1", header={"probe_ip": "2a00:41:27::38"}),
    "a redirect to the address": sent_to(f"http://{OWN}/", **KNOWN),
    "a redirect's query": sent_to(f"http://stop.isp.example/?ip={OWN}&secret"),
    "a redirect's user": sent_to("http://secret@stop.isp.example/"),
    "a redirect's host": sent_to("http://line-93-41-27-38.isp.example/"),
    "a dead redirect's host": measurement(
        HTTP,
        [
            redirect(HTTP, f"http://{OWN}.isp.example/", {}),
            failed_fetch(f"http://{OWN}.isp.example/", "eof_error"),
        ],
    ),
    "a router's certificate": intercepted(chain(OWN, issuer=None)),
    "an issuer with an address": intercepted(chain(HOST, "Gateway 2a00:41:27::38 (93-41-27-38.isp.example)")),
    "an issuer with a link": intercepted(chain(HOST, "Filter http://f.example/?user=secret")),
    "an issuer with a mailbox": intercepted(chain(HOST, "secret@home.example")),
}


@pytest.mark.parametrize("case", LEAKS)
def test_no_field_leads_to_the_volunteer(judge, case):
    result = judge(LEAKS[case])
    shown = json.dumps([result.reason, kept(result)])
    assert result.verdict == "blocked"
    assert not [each for each in ("41.27", "41-27", "41:27", "5d29", "secret", "regulator") if each in shown]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 300), st.text("AQg0/+=é", min_size=1, max_size=8))
def test_a_damaged_certificate_never_fails_its_row(place, damage):
    data = chain(HOST)[0]["data"]
    row = examine(intercepted([{"data": data[:place] + damage + data[place + len(damage) :]}]))
    assert row.finding.rule.id == "tls.certificate"
    assert msgspec.json.encode(row.finding.certificate_issuer)


def test_a_second_upload_is_the_same_measurement_and_another_devices_is_not():
    def row(**header):
        return examine(measurement(header={"test_start_time": "2024-05-06 09:58:00", **header}))

    first, again = row(report_id="a"), row(report_id="b", measurement_uid="u")
    assert (first.content_identity, first.subject.run_id) == (again.content_identity, again.subject.run_id)
    others = [row(probe_id="p"), row(test_runtime=3.2), row(test_start_time="2024-05-06 09:59:00")]
    assert len({each.content_identity for each in (first, *others)}) == 4
