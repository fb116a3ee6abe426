"""Invented measurements, shaped like the blocking that is known from each country, and their look-alikes."""

import pytest

from support.measurements import (
    ELSEWHERE,
    NOTICE,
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

HOST = "harbour.example"
HTTP, HTTPS = f"http://{HOST}/", f"https://{HOST}/"
TIMEOUT, RESET, NXDOMAIN = "generic_timeout_error", "connection_reset", "dns_nxdomain_error"
IPV6, PROBES_NETWORK = "2a00:1::1", 64512
NO_CONTROL = {"control": None, "control_failure": RESET}
STRANGER = {"Server": "BigIP", "Date": SIGNED["Date"]}
TOWN_NEWS = "<title>Town hall</title><h1>Welcome</h1>" + "<p>The market opens at nine on Saturdays.</p>" * 60
NOT_FOUND = "<title>404 Not Found</title><h1>Not Found</h1><p>No such URL on this server.</p>"
PORTALS = (
    "<title>Hotspot</title><form>Please log in to use the internet.<input type=password></form>",
    "<title>WLAN-Zugang</title><form>Bitte melden Sie sich an, um das Gäste-WLAN zu nutzen.<input></form>",
    "<title>Wi-Fi</title><form>Для выхода в интернет введите номер телефона и код из SMS.<input></form>",
)


def in_tls(failure, **keys):
    return measurement(path=[failed_fetch(HTTPS, failure)], tls_handshakes=[handshake(HOST, failure)], **keys)


def in_tcp(failures, asn=None, **keys):
    """`failures` gives each address of the resolver's answer, and how its connect ended."""
    connects = [connect(address, failure=failure) for address, failure in failures.items() if failure]
    queries = [query(HOST, *failures, asn=asn)]
    return measurement(path=[], queries=queries, tcp_connect=connects, tls_handshakes=None, **keys)


def with_second_opinion(system, handshakes=(), proved=True, **keys):
    """Version 0.5 also tries the address that encrypted DNS gives."""
    second = handshake(HOST, None if proved else TIMEOUT, address=f"{SITE}:443")
    queries = [system, query(HOST, SITE, engine="doh")]
    return measurement(path=[], queries=queries, tls_handshakes=[*handshakes, second], **keys)


def served_at(address, body, status=200, **keys):
    lookup = {"queries": [query(HOST, address)], "tcp_connect": [connect(address, 80)]}
    return measurement(HTTP, [fetch(HTTP, status, body, STRANGER)], **lookup, **keys)


def led_to(target, failure, headers, **keys):
    return measurement(HTTP, [redirect(HTTP, target, headers), failed_fetch(target, failure)], **keys)


DUAL_STACK = control(SITE, IPV6, ip_info={SITE: {"asn": 64800}, IPV6: {"asn": 64800}})
DEAD_NAME = control(failure="dns_lookup_error", dns_failure="dns_name_error")

# Each case has its mechanism and rule.
BLOCKS = {
    "Iran: a private address that has no route": (
        "dns.bogon dns.bogon",
        in_tcp({"10.10.34.35": "network_unreachable"}),
    ),
    "Iran: a private address that frames the notice": (
        "dns.bogon dns.bogon",
        served_at("10.10.34.34", '<iframe src="http://10.10.34.34/?type=site"></iframe>', 403),
    ),
    "Iran: a denied name, with the control blocked too": (
        "dns.nxdomain dns.nxdomain",
        with_second_opinion(query(HOST, failure=NXDOMAIN), **NO_CONTROL),
    ),
    "Iran: a notice, then a reset, with the control blocked too": (
        "http.blockpage page.notice",
        measurement(HTTP, [fetch(HTTP, 403, NOTICE, {}, RESET)], **NO_CONTROL),
    ),
    "China: a stranger's address, and a forged IPv6 one": (
        "dns.forged dns.forged",
        in_tcp({ELSEWHERE: TIMEOUT, "2001::1f0d:5e0a": "network_unreachable"}, 64700, control=DUAL_STACK),
    ),
    "China: a reset, as Windows words it": (
        "tls.reset tls.failure",
        in_tls("unknown_failure: wsarecv: An existing connection was forcibly closed by the remote host."),
    ),
    "Indonesia: a forged IPv4 answer beside the true IPv6 one": (
        "dns.forged dns.forged",
        in_tcp(
            {ELSEWHERE: "connection_refused", IPV6: "host_unreachable"}, PROBES_NETWORK, control=DUAL_STACK
        ),
    ),
    "Italy: loopback beside the true IPv6 answer": (
        "dns.bogon dns.bogon",
        in_tcp({"127.0.0.1": None, IPV6: "network_unreachable"}, control=DUAL_STACK),
    ),
    "Italy: loopback, on a device that runs a web server": (
        "dns.bogon dns.bogon",
        served_at("127.0.0.1", TOWN_NEWS),
    ),
    "Turkey: the regulator's server, with the control blocked too": (
        "dns.forged dns.forged",
        with_second_opinion(
            query(HOST, ELSEWHERE),
            [handshake(HOST, "ssl_invalid_hostname", address=f"{ELSEWHERE}:443")],
            **NO_CONTROL,
        ),
    ),
    "India: a page injected into the handshake": (
        "tls.failure tls.failure",
        in_tls("unknown_failure: tls: first record does not look like a TLS handshake"),
    ),
    "Kazakhstan: the state's certificate": (
        "tls.certificate tls.certificate",
        in_tls("unknown_failure: x509: certificate signed by unknown authority"),
    ),
    "Russia: a download that freezes": (
        "http.throttling http.throttling",
        measurement(path=[fetch(HTTPS, body="", failure=TIMEOUT, t0=1, t=11)]),
    ),
    "Russia: a redirect to a notice whose name no longer resolves": (
        "http.blockpage redirect.injected",
        led_to("http://warning.isp.example/", "dns_lookup_error", {}),
    ),
    "Russia: a redirect to a notice with an expired certificate": (
        "http.blockpage redirect.injected",
        led_to("https://warning.isp.example/", "ssl_invalid_certificate", {}),
    ),
    "Russia: a signed redirect that names the site": (
        "http.blockpage redirect.injected",
        led_to(f"http://stop.isp.example/?url={HOST}", TIMEOUT, STRANGER),
    ),
    "Ukraine: a redirect to a notice that was deleted": (
        "http.blockpage redirect.injected",
        measurement(
            HTTP,
            [
                redirect(HTTP, "http://isp.example/stop", {}),
                fetch("http://isp.example/stop", 404, NOT_FOUND, STRANGER),
            ],
        ),
    ),
    "a redirect that carries its dead target's failure": (
        "http.blockpage redirect.injected",
        measurement(HTTP, [redirect(HTTP, "http://stop.isp.example/", {}, failure=NXDOMAIN)]),
    ),
    "Egypt: a signed redirect to a dead address": (
        "http.blockpage redirect.injected",
        led_to(f"http://{ELSEWHERE}/", "connection_refused", STRANGER),
    ),
    "a redirect to a notice inside the ISP's private network": (
        "http.blockpage page.notice",
        measurement(
            HTTP,
            [redirect(HTTP, "http://stop.isp.example/", {}), fetch("http://stop.isp.example/", body=NOTICE)],
            queries=[query(HOST, SITE), query("stop.isp.example", "10.1.1.1")],
        ),
    ),
    "the site's own redirect, to a name that is denied": (
        "dns.nxdomain dns.nxdomain",
        led_to("http://tidings.example/", NXDOMAIN, SIGNED),
    ),
    "a denied name, in Measurement Kit's words": (
        "dns.nxdomain dns.nxdomain",
        measurement(
            HTTP,
            [failed_fetch(HTTP, "dns_lookup_error")],
            queries=[query(HOST, failure="dns_host_or_service_not_provided_or_not_known")],
        ),
    ),
}

# Each case has its rule.
UNKNOWNS = {
    **{
        f"portal {n} at a private address": ("page.portal", served_at("10.8.0.1", page))
        for n, page in enumerate(PORTALS)
    },
    "a portal at the site's address": ("page.portal", served_at(SITE, PORTALS[1], 511, **NO_CONTROL)),
    "a portal behind a redirect": (
        "page.portal",
        measurement(
            HTTP, [redirect(HTTP, "http://192.168.1.1/", {}), fetch("http://192.168.1.1/", body=PORTALS[2])]
        ),
    ),
    "an ordinary page at a private address": ("dns.local_page", served_at("192.168.1.1", TOWN_NEWS)),
    "a name that only the probe resolves": (
        "dns.unwitnessed",
        in_tcp({ELSEWHERE: TIMEOUT}, control=DEAD_NAME),
    ),
    "a name that only the probe resolves, with a wrong certificate": (
        "dns.unwitnessed",
        in_tls("ssl_invalid_hostname", control=DEAD_NAME),
    ),
    "a name that only the probe resolves, at a CDN that has lost the site": (
        "dns.unwitnessed",
        measurement(HTTP, [fetch(HTTP, 530, NOT_FOUND, {"Server": "cloudflare"})], control=DEAD_NAME),
    ),
    "a denied name whose site fails at the other address too": (
        "control.missing",
        with_second_opinion(query(HOST, failure=NXDOMAIN), proved=False, **NO_CONTROL),
    ),
    "a reset before a site whose origin is down": (
        "control.failed",
        in_tls(RESET, control=control(status=522)),
    ),
    "a reset before a site whose certificate is bad": (
        "control.failed",
        in_tls(RESET, control=control(failure="ssl_invalid_certificate")),
    ),
    "a reset before a site that redirects to a dead name": (
        "control.failed",
        in_tls(RESET, control=control(failure="dns_lookup_error")),
    ),
    "a server that wants a client certificate": (
        "site.declined",
        in_tls("unknown_failure: remote error: tls: certificate required"),
    ),
    "a server that is busy": (
        "site.declined",
        measurement(path=[failed_fetch(HTTPS, "unknown_failure: stream error: stream ID 1; REFUSED_STREAM")]),
    ),
    "a connection that the device aborted": ("probe.error", in_tls("connection_aborted")),
    "a lookup that the device cancelled": (
        "probe.error",
        measurement(path=[], queries=[query(HOST, failure="dns_cancel")]),
    ),
    "an unsigned redirect that loops": (
        "redirect.broken",
        measurement(HTTP, [redirect(HTTP, HTTP, {}, failure="http_too_many_redirects")]),
    ),
    "an unsigned redirect, and then the device went offline": (
        "probe.offline",
        led_to("http://tidings.example/", "network_unreachable", {}),
    ),
}


@pytest.mark.parametrize("case", BLOCKS)
def test_a_block_has_its_mechanism_and_rule(judge, case):
    expected, document = BLOCKS[case]
    result = judge(document)
    assert f"{result.verdict} {result.mechanism} {result.rule}" == f"blocked {expected}", result.reason
    assert result.probability >= 0.5


@pytest.mark.parametrize("case", UNKNOWNS)
def test_a_look_alike_is_unknown(judge, case):
    rule, document = UNKNOWNS[case]
    result = judge(document)
    assert (result.verdict, result.rule) == ("unknown", rule), result.reason
    assert result.probability < 0.5
    assert rule != "page.portal" or ("captive portal" in result.reason and result.decided_by == "rule")


def test_an_error_row_has_a_rule_too(judge):
    results = [judge(document) for document in (b"junk", measurement(header={"test_name": "ndt"}))]
    assert [(each.rule, each.decided_by) for each in results] == [
        ("row.unreadable", "rule"),
        ("row.other_test", "rule"),
    ]
