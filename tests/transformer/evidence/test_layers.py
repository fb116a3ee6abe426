"""Each step is judged by what a witness proved about that step, and by no more."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blocksight_transformer.pipeline import Pipeline
from support.certificates import chain
from support.measurements import (
    ELSEWHERE,
    SIGNED,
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
from support.visits import CACHE, CONTROL, NEIGHBOUR, PRIVATE, RESOLVERS, VERSIONS, visit

HOST = "harbour.example"
HTTP, HTTPS = f"http://{HOST}/", f"https://{HOST}/"
TIMEOUT, RESET, NXDOMAIN = "generic_timeout_error", "connection_reset", "dns_nxdomain_error"
NO_PAGE, MODERN = CONTROL[:3], VERSIONS[1:]
HOSTS = (HOST, "www.xn--bcher-kva.example")

# The versions that can record it, the arguments of `visit`, and the mechanism.
BLOCKS = {
    "a name that the control resolved": (VERSIONS, (("dns", NXDOMAIN), ["lookup"]), "dns.nxdomain"),
    "a name that plain DNS led to": (["0.5"], (("dns", NXDOMAIN), ["udp", "dead doh"]), "dns.nxdomain"),
    "an address that took the control": (VERSIONS, (("tcp", TIMEOUT), NO_PAGE[:2]), "tcp.timeout"),
    "a handshake that the control completed": (MODERN, (("tls", TIMEOUT), NO_PAGE), "tls.timeout"),
    "a reset at the provider's cache": (VERSIONS, (("tls", RESET), CONTROL, CACHE), "tls.reset"),
    "the same, where other resolvers know no cache": (
        ["0.5"],
        (("tls", RESET), [*CONTROL, "udp", "doh"], CACHE),
        "tls.reset",
    ),
    "a stranger beside the site": (VERSIONS, (("tcp", TIMEOUT), CONTROL, NEIGHBOUR), "dns.forged"),
    "the same, with no page": (VERSIONS, (("tcp", TIMEOUT), NO_PAGE, NEIGHBOUR), "dns.forged"),
    "a stranger's certificate, with no control": (
        ["0.5"],
        (("tls", "ssl_invalid_hostname"), ["udp"], NEIGHBOUR),
        "dns.forged",
    ),
    "a dead address in another network": (["0.5"], (("tcp", TIMEOUT), ["doh"], ELSEWHERE), "dns.forged"),
    "a reset in the system's words": (VERSIONS, (("tls", "ECONNRESET"), CONTROL), "tls.reset"),
}


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize(("case", "version"), [(case, each) for case in BLOCKS for each in BLOCKS[case][0]])
def test_a_step_that_worked_for_a_witness_is_blocked(judge, case, version, host):
    _, arguments, mechanism = BLOCKS[case]
    result = judge(visit(version, *arguments, host=host))
    assert (result.verdict, result.mechanism) == ("blocked", mechanism), result.reason


def with_control(document, **parts):
    row = json.loads(document)
    row["test_keys"]["control"] |= parts
    return json.dumps(row)


def shook_hands_at(address, name=HOST):
    return {"tls_handshake": {f"{address}:443": {"server_name": name, "status": True}}}


CUT = visit("0.4", ("tls", RESET), NO_PAGE)
UNPROVEN = {
    "the control only connected": ("site.down", visit("0.4", ("tls", RESET), NO_PAGE[:2])),
    "the request failed for both": ("site.down", visit("0.4", ("http", RESET), NO_PAGE)),
    "a handshake at another address": ("control.failed", with_control(CUT, **shook_hands_at(ELSEWHERE))),
    "a handshake with another name": ("site.down", with_control(CUT, **shook_hands_at(SITE, "a.example"))),
    "a record that does not tell TLS from HTTP": ("control.failed", visit("legacy", ("tls", RESET), NO_PAGE)),
    "the same, after the site's redirect": (
        "control.failed",
        measurement(
            HTTP,
            [redirect(HTTP, HTTPS), failed_fetch(HTTPS, RESET)],
            control=control(failure="unknown_error", **shook_hands_at(SITE)),
        ),
    ),
    "a lapsed name that the control remembers": (
        "control.failed",
        with_control(
            visit("0.4", ("dns", NXDOMAIN), ["lookup"]), tcp_connect={f"{SITE}:443": {"status": False}}
        ),
    ),
    "a resolver that fails": ("dns.failure", visit("0.5", ("dns", "dns_servfail_error"), [*CONTROL, "udp"])),
    "no witness at all": ("control.missing", visit("0.5", ("tls", RESET), ["dead doh"])),
}


@pytest.mark.parametrize("case", UNPROVEN)
def test_a_witness_speaks_only_for_its_own_steps(judge, case):
    rule, document = UNPROVEN[case]
    result = judge(document)
    assert (result.rule, result.mechanism) == (rule, ""), result.reason
    assert result.failure


def test_a_reason_names_the_witness_and_only_a_step_that_the_row_shows(judge):
    assert "the same step worked for the control" in judge(CUT).reason
    assert "handshake" not in judge(visit("legacy", ("tls", RESET), CONTROL)).reason


@pytest.mark.parametrize(("witnesses", "decider"), [(CONTROL, "rule"), (["lookup", "page"], "model")])
def test_the_rule_decides_where_tls_proves_the_site(judge, witnesses, decider):
    result = judge(visit("0.4", ("dns", NXDOMAIN), witnesses))
    assert (result.verdict, result.decided_by) == ("blocked", decider)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("moves", [False, True])
def test_a_page_through_another_resolvers_address_does_not_count(judge, order, moves):
    own, other = {"address": f"{SITE}:80", "tags": ["classic"]}, {"address": f"{NEIGHBOUR}:80", "tags": []}
    second_opinion = redirect(HTTP, HTTPS, **other) if moves else fetch(HTTP, **other)
    path = [failed_fetch(HTTP, RESET, **own), second_opinion][::order]
    path += [fetch(HTTPS, address=f"{SITE}:443", tags=["classic"])] * moves
    assert judge(measurement(HTTP, path)).mechanism == "http.reset"


@pytest.mark.parametrize("host", [HOST, PRIVATE])
def test_a_site_may_live_at_a_private_address(judge, host):
    url = f"http://{host}/"
    keys = {
        "queries": [query(HOST, PRIVATE)],
        "tcp_connect": [connect(PRIVATE, 80)],
        "control": control(PRIVATE),
    }
    assert judge(measurement(url, [failed_fetch(url, RESET)], **keys)).mechanism == "http.reset"


STOPS = [
    None,
    *(("dns", each) for each in (NXDOMAIN, TIMEOUT)),
    *(("tcp", each) for each in (TIMEOUT, "connection_refused", "network_unreachable")),
    *(("tls", each) for each in (TIMEOUT, RESET, "ssl_invalid_hostname", "ssl_invalid_certificate")),
    *(("http", each) for each in (TIMEOUT, RESET)),
]
WITNESSES = (*CONTROL, *RESOLVERS)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    version=st.sampled_from((*VERSIONS, "0.5")),
    stop=st.sampled_from(STOPS),
    address=st.sampled_from([SITE, CACHE, NEIGHBOUR, ELSEWHERE, PRIVATE]),
    secure=st.booleans(),
    order=st.permutations(WITNESSES),
)
def test_adding_a_witness_never_weakens_a_verdict(bundled_runner, version, stop, address, secure, order):
    """Witnesses join one by one. Each finds the site healthy at its step, or cannot be reached."""
    secure |= stop is not None and stop[0] == "tls"
    rows = [visit(version, stop, order[:count], address, secure=secure) for count in range(len(order) + 1)]
    verdicts = [result.verdict for result in Pipeline().classify(rows, bundled_runner)]
    # A page from a stranger's address may well turn out to be a forgery.
    for settled in ("blocked", "ok") if address in (SITE, CACHE) else ("blocked",):
        if settled in verdicts:
            assert set(verdicts[verdicts.index(settled) :]) == {settled}, verdicts
    assert verdicts[-1] != "down"


@pytest.mark.parametrize(
    ("ipv6", "ipv4_failure"),
    [
        ("2a00:1::1", "network_unreachable"),
        ("2a00:1::1", "EADDRNOTAVAIL"),
        ("64:ff9b::510a:141e", "host_unreachable"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_device_without_ipv4_is_judged_by_its_ipv6(judge, ipv6, ipv4_failure, order):
    def row(failure, path):
        connects = [connect(SITE, failure=ipv4_failure), connect(ipv6, failure=failure)][::order]
        return measurement(path=path, queries=[query(HOST, SITE, ipv6)], tcp_connect=connects)

    assert judge(row(TIMEOUT, [failed_fetch(HTTPS, ipv4_failure)])).mechanism == "tcp.timeout"
    assert judge(row(None, [fetch(HTTPS)])).verdict == "ok"
    assert ipv4_failure == "host_unreachable" or judge(row(ipv4_failure, [])).rule == "probe.offline"


@pytest.mark.parametrize(
    ("ipv4", "ipv6", "address"), [(SITE, "fd00::1", "fd00::1"), (PRIVATE, "2a00:1::1", PRIVATE)]
)
def test_one_forged_family_is_enough_if_the_other_has_no_route(judge, ipv4, ipv6, address):
    connects = [connect(ipv4, failure="network_unreachable"), connect(ipv6, failure=TIMEOUT)]
    keys = {
        "queries": [query(HOST, ipv4, ipv6)],
        "tcp_connect": connects,
        "control": control(SITE, "2a00:1::1"),
    }
    result = judge(measurement(path=[], **keys))
    assert (result.mechanism, result.address) == ("dns.bogon", address)


@pytest.mark.parametrize(
    ("shown", "rule"),
    [
        (chain("filter.example", years=(2012, 2022)), "tls.certificate"),
        (chain(HOST, issuer=None), "tls.certificate"),
        (chain(HOST, years=(2012, 2022)), "tls.certificate"),
        (chain(HOST), "probe.clock"),
        (chain("*.example"), "probe.clock"),
        ([{"format": "base64", "data": "AAAA"}], "probe.clock"),
        ({"odd": 1}, "probe.clock"),
    ],
    ids=["another name", "self-signed", "long expired", "the site's", "a wildcard", "damaged", "misshapen"],
)
def test_a_refused_certificate_is_read_before_the_clock_is_blamed(judge, shown, rule):
    refused = [handshake(HOST, "ssl_invalid_certificate", peer_certificates=shown)]
    clock = {"measurement_start_time": "2031-01-01 00:00:00"}
    witness = control(**shook_hands_at(SITE))
    assert judge(measurement(path=[], header=clock, tls_handshakes=refused, control=witness)).rule == rule
    redirected = [redirect(HTTP, HTTPS), failed_fetch(HTTPS, "ssl_invalid_certificate")]
    assert judge(measurement(HTTP, redirected, clock, tls_handshakes=refused, control=witness)).rule == rule
    for_all = control(failure="unknown_error")
    assert judge(measurement(path=[], tls_handshakes=refused, control=for_all)).verdict == "down"


@pytest.mark.parametrize(
    ("status", "target", "mechanism"),
    [
        (301, f"http://tidings.example/?was={HOST}", "http.reset"),
        (302, f"https://tidings.example/?was={HOST}", "tls.reset"),
        (302, f"http://tidings.example/?utm_source={HOST}", "http.reset"),
    ],
)
def test_a_site_that_moved_may_name_its_old_domain(judge, status, target, mechanism):
    moved = fetch(HTTP, status, "", {**SIGNED, "Server": "Apache", "Location": target})
    result = judge(measurement(HTTP, [moved, failed_fetch(target, RESET)]))
    assert (result.mechanism, result.redirect_host) == (mechanism, None)
