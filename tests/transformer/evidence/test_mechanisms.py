"""Each way of blocking gets its name, and its look-alike does not."""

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

HOST, NEXT = "harbour.example", "tidings.example"
HTTP, HTTPS = f"http://{HOST}/", f"https://{HOST}/"
TIMEOUT, RESET = "generic_timeout_error", "connection_reset"
NETWORKS = control(ip_info={SITE: {"asn": 64800}})


def stopped_in_tls(failure, **keys):
    return measurement(path=[failed_fetch(HTTPS, failure)], tls_handshakes=[handshake(HOST, failure)], **keys)


def second_hop_of_v5(lookup_failure=None, connect_failure=None, handshake_failure=None):
    first, second = ({"tags": ["classic", f"depth={depth}"]} for depth in (0, 1))
    addresses = [] if lookup_failure else [ELSEWHERE]
    return measurement(
        path=[redirect(HTTPS, f"https://{NEXT}/", address=f"{SITE}:443", **first)],
        queries=[
            query(HOST, SITE, engine="getaddrinfo", **first),
            query(NEXT, *addresses, failure=lookup_failure, engine="getaddrinfo", **second),
            query(NEXT, ELSEWHERE, engine="udp", tags=["depth=1"]),
        ],
        tcp_connect=[connect(**first), connect(ELSEWHERE, failure=connect_failure, **second)],
        tls_handshakes=[handshake(HOST, **first), handshake(NEXT, handshake_failure, **second)],
    )


def forged(url, **keys):
    keys.setdefault("tcp_connect", [connect(ELSEWHERE, 443 if url == HTTPS else 80)])
    return measurement(url, **{"queries": [query(HOST, ELSEWHERE, asn=64700)], "control": NETWORKS, **keys})


def dead_name(url, **keys):
    """Refused at an address of a name that does not exist for the control."""
    refused = {"tcp_connect": [connect(ELSEWHERE, failure="connection_refused")], "tls_handshakes": None}
    gone = control(failure="dns_lookup_error", dns_failure="dns_name_error")
    return forged(url, path=[], control=gone, **refused, **keys)


def dropped_at(address):
    """A connect that times out, at an address that the control cannot reach either."""
    return measurement(
        path=[],
        queries=[query(HOST, address)],
        tcp_connect=[connect(address, failure=TIMEOUT)],
        tls_handshakes=None,
        control=control(SITE, "81.10.20.31", tcp_connect={f"{address}:443": {"status": False}}),
    )


def sent_to(target, body, redirect_headers=SIGNED, **keys):
    landing = fetch(target, body=body, headers={"Server": "Apache", "Date": SIGNED["Date"]})
    return measurement(HTTP, [redirect(HTTP, target, redirect_headers), landing], **keys)


PORTAL = "<script></script>" + "<a href=/offers>Offers</a>" * 500
VERSIONED = {**SIGNED, "Server": "nginx/1.24.0"}
SITES_OWN = {**SIGNED, "X-Harbour-Edge": "ams1"}
REGIONAL_PAGE = "<title>Choose a language</title>" + "".join(
    f"<a href=/{n}/>Edition {n}</a>" for n in range(30)
)
ESSAY = (
    "<p>Sailors have always read the tides from printed tables, and the tables have always had errors. "
    "This essay follows one of them from the harbour master's office to a wreck on the outer bank.</p>"
) * 6 + "<p>Next week: how a website is blocked.</p>"
IPV6 = "2a00:1::1"

BLOCKS = {
    "denied on Android": (
        "dns.nxdomain",
        measurement(path=[], queries=[query(HOST, failure="android_dns_cache_no_data")]),
    ),
    "denied, though fetched through another resolver": (
        "dns.nxdomain",
        measurement(
            path=[fetch(HTTPS, address=f"{SITE}:443")],
            queries=[
                query(HOST, failure="dns_nxdomain_error", engine="getaddrinfo"),
                query(HOST, SITE, engine="doh"),
            ],
        ),
    ),
    "denied in a legacy record": (
        "dns.nxdomain",
        measurement(
            HTTP,
            [failed_fetch(HTTP, "dns_lookup_error")] * 3,
            queries=[],
            dns_experiment_failure="dns_name_error",
        ),
    ),
    "denied on the second hop": ("dns.nxdomain", second_hop_of_v5(lookup_failure="dns_nxdomain_error")),
    "forged, to a wrong certificate": (
        "dns.forged",
        forged(HTTPS, path=[], tls_handshakes=[handshake(HOST, "ssl_unknown_authority")]),
    ),
    "forged, to a block page": ("dns.forged", forged(HTTP, path=[fetch(HTTP, body=NOTICE)])),
    "forged, for a dead name": (
        "dns.forged",
        dead_name(
            HTTPS, queries=[query(HOST, ELSEWHERE), query(HOST, failure="dns_nxdomain_error", engine="doh")]
        ),
    ),
    "forged into the probe's network, for a dead name": (
        "dns.forged",
        dead_name(HTTPS, queries=[query(HOST, ELSEWHERE, asn=64512)]),
    ),
    "forged, to an address that is dead for the control too": ("dns.forged", dropped_at(ELSEWHERE)),
    "forged, to a wrong certificate, without AS numbers": (
        "dns.forged",
        forged(HTTPS, path=[], tls_handshakes=[handshake(HOST, "ssl_invalid_hostname")], control=control()),
    ),
    "SNI reset on a second hop that is not looked up again": (
        "tls.reset",
        measurement(
            HTTP,
            [redirect(HTTP, HTTPS, address=f"{SITE}:80")],
            queries=[query(HOST, SITE, engine="getaddrinfo", tags=["depth=0"])],
            tcp_connect=[connect(port=80, tags=["depth=0"]), connect(tags=["depth=1"])],
            tls_handshakes=[handshake(HOST, RESET, tags=["depth=1"])],
        ),
    ),
    "a notice set in an ISP's portal": (
        "http.blockpage",
        sent_to("http://isp.example/", f"<title>Situs ini diblokir</title>{PORTAL}"),
    ),
    "an injected redirect after the site's own": (
        "http.blockpage",
        measurement(
            HTTP,
            [
                redirect(HTTP, f"http://{NEXT}/"),
                redirect(f"http://{NEXT}/", "https://isp.example/", {}),
                fetch("https://isp.example/", body="<img src=x.png>"),
            ],
        ),
    ),
    "an injected page for a site of many addresses": (
        "http.blockpage",
        forged(HTTP, path=[fetch(HTTP, body=NOTICE, headers={})], control=control()),
    ),
    "a refresh to a bare address": (
        "http.blockpage",
        measurement(
            HTTP,
            [
                fetch(
                    HTTP,
                    body='<meta http-equiv=refresh content="0;url=http://62.1.1.1/">',
                    headers={"Server": "Apache"},
                )
            ],
        ),
    ),
    "address dropped": (
        "tcp.timeout",
        measurement(path=[], tcp_connect=[connect(failure=TIMEOUT)], tls_handshakes=None),
    ),
    "refused on the second hop": ("tcp.refused", second_hop_of_v5(connect_failure="connection_refused")),
    "SNI reset": ("tls.reset", stopped_in_tls(RESET)),
    "SNI dropped": ("tls.timeout", stopped_in_tls(TIMEOUT)),
    "closed on the second hop": ("tls.closed", second_hop_of_v5(handshake_failure="eof_error")),
    "SNI reset at a CDN address that the control verified": (
        "tls.reset",
        forged(
            HTTPS,
            path=[],
            tls_handshakes=[handshake(HOST, RESET)],
            control=NETWORKS | {"tls_handshake": {f"{ELSEWHERE}:443": {"status": True}}},
        ),
    ),
    "certificate swapped": ("tls.certificate", stopped_in_tls("ssl_unknown_authority")),
    "Host reset": ("http.reset", measurement(HTTP, [failed_fetch(HTTP, RESET)])),
    "throttled": ("http.throttling", measurement(path=[fetch(HTTPS, body="", failure=TIMEOUT)])),
    "a notice from a server with the site's very version": (
        "http.blockpage",
        measurement(HTTP, [fetch(HTTP, 403, NOTICE, VERSIONED)], control=control(headers=VERSIONED)),
    ),
    "a refusal that the site did not sign": (
        "http.blockpage",
        measurement(HTTP, [fetch(HTTP, body="<p>This is not available in your region.</p>", headers={})]),
    ),
    "notice longer than the site": (
        "http.blockpage",
        measurement(HTTP, [fetch(HTTP, body=NOTICE + " " * 40_000)]),
    ),
    "wordless injected page": (
        "http.blockpage",
        measurement(HTTP, [fetch(HTTP, body="<img src=x.png>", headers={})]),
    ),
    "frame of a private address": (
        "http.blockpage",
        measurement(HTTP, [fetch(HTTP, 403, '<iframe src="http://10.1.2.3/?x"></iframe>')]),
    ),
    "wordless page at a bare address": (
        "http.blockpage",
        measurement(
            HTTP,
            [redirect(HTTP, f"http://{ELSEWHERE}/"), fetch(f"http://{ELSEWHERE}/", body="<img src=x.png>")],
        ),
    ),
}

LOOK_ALIKES = {
    "an unsigned redirect to a portal": ("unknown", sent_to("http://isp.example/", PORTAL, {})),
    "a dying name that the probe's resolver still knows": ("unknown", dead_name(HTTPS)),
    "one broken server among the site's": ("unknown", dropped_at(SITE)),
    "loopback for all, where the control finds a page of its own": (
        "unknown",
        measurement(
            HTTP,
            [failed_fetch(HTTP, "connection_refused")],
            queries=[query(HOST, "127.0.0.1")],
            tcp_connect=[connect("127.0.0.1", 80, "connection_refused")],
            control=control("127.0.0.1"),
        ),
    ),
    "a phone that slept": ("unknown", stopped_in_tls(TIMEOUT, header={"test_runtime": 3600})),
    "an IPv6 site without IPv6": (
        "unknown",
        measurement(
            path=[failed_fetch(HTTPS, "host_unreachable")],
            queries=[query(HOST, IPV6)],
            tcp_connect=[connect(IPV6, failure="host_unreachable")],
            tls_handshakes=None,
            control=control(IPV6),
        ),
    ),
    "an IPv6 site that the device does not resolve": (
        "unknown",
        measurement(
            path=[], queries=[query(HOST, failure="android_dns_cache_no_data")], control=control(IPV6)
        ),
    ),
    "a name that encrypted DNS denies too": (
        "unknown",
        measurement(
            path=[],
            queries=[query(HOST, failure="dns_nxdomain_error", engine=each) for each in ("system", "doh")],
        ),
    ),
    "a wrong clock, at a site of many addresses": (
        "unknown",
        forged(
            HTTPS, path=[], tls_handshakes=[handshake(HOST, "ssl_invalid_certificate")], control=control()
        ),
    ),
    "a redirect to a name that is loopback for all": (
        "down",
        measurement(
            path=[redirect(HTTPS, f"https://{NEXT}/")],
            queries=[query(HOST, SITE), query(NEXT, "127.0.0.1")],
            control=control(failure="unknown_error"),
        ),
    ),
    "a load balancer's bare error": (
        "unknown",
        measurement(HTTP, [fetch(HTTP, 503, "", {"Content-Length": "0"})]),
    ),
    "a stranger's error page": (
        "unknown",
        measurement(HTTP, [fetch(HTTP, 503, "<p>Could not retrieve it.</p>", {"Server": "squid"})]),
    ),
    "an error without its body and headers": ("unknown", measurement(HTTP, [fetch(HTTP, 404, None, None)])),
    "a removed body from another network": ("unknown", forged(HTTP, path=[fetch(HTTP, body=None)])),
    "a regional page at an address that encrypted DNS confirms": (
        "ok",
        forged(
            HTTP,
            path=[fetch(HTTP, body=REGIONAL_PAGE)],
            queries=[query(HOST, ELSEWHERE, asn=64700, engine=each) for each in ("system", "doh")],
        ),
    ),
    "a block on a country, from a server of the same name": (
        "unknown",
        measurement(HTTP, [fetch(HTTP, 403, "<p>This site is blocked for visitors from your country</p>")]),
    ),
    "a refusal with a header that only the site sends": (
        "ok",
        measurement(
            HTTP, [fetch(HTTP, 403, "<h1>Access denied</h1>", SITES_OWN)], control=control(headers=SITES_OWN)
        ),
    ),
    "a headline on the site's other domain, without a control": (
        "unknown",
        sent_to(f"http://{NEXT}/", f"<title>News site blocked</title>{PORTAL}", control=None),
    ),
    "a redirect to nowhere, from a cache in another network": (
        "ok",
        forged(HTTP, path=[redirect(HTTP, "http://", failure="http_invalid_redirect_location_host")]),
    ),
    "parked domain": (
        "ok",
        measurement(HTTP, [fetch(HTTP, body="<p>This domain is for sale</p>", headers={})]),
    ),
    "a regional refusal": (
        "unknown",
        measurement(HTTP, [fetch(HTTP, 451, "<p>Not available in your country</p>", {"Server": "edge"})]),
    ),
    "a bare refusal": ("unknown", measurement(HTTP, [fetch(HTTP, 403, "<h1>Access denied</h1>", SIGNED)])),
    "a notice over verified TLS": ("ok", measurement(path=[fetch(HTTPS, body=NOTICE)])),
    "a CDN's firewall on the site's other domain": (
        "unknown",
        measurement(
            HTTP,
            [
                redirect(HTTP, f"https://{NEXT}/"),
                fetch(
                    f"https://{NEXT}/",
                    403,
                    "You have been blocked. The site owner can say why you were blocked.",
                    {"Server": "cloudflare"},
                ),
            ],
        ),
    ),
    "a bare data server": (
        "ok",
        measurement(HTTP, [fetch(HTTP, body='{"up": true}', headers={"Content-Type": "application/json"})]),
    ),
    "removed body": ("unknown", measurement(HTTP, [fetch(HTTP, body=None)])),
    "a VPN's stand-in address": (
        "ok",
        measurement(HTTP, queries=[query(HOST, "198.18.0.4")], tcp_connect=None),
    ),
    "a redirect to nowhere": (
        "ok",
        measurement(HTTP, [redirect(HTTP, "http://", failure="http_invalid_redirect_location_host")]),
    ),
    "an essay on blocking, without a control": (
        "unknown",
        measurement(HTTP, [fetch(HTTP, body=ESSAY)], control=None),
    ),
    "a resolver that failed": (
        "unknown",
        measurement(path=[], queries=[query(HOST, failure="dns_server_misbehaving")]),
    ),
    "a wrong clock": ("unknown", stopped_in_tls("ssl_invalid_certificate")),
    "a probe that is offline": (
        "unknown",
        measurement(path=[], tcp_connect=[connect(failure="network_unreachable")], tls_handshakes=None),
    ),
    "a bad certificate for all": (
        "down",
        stopped_in_tls("ssl_invalid_hostname", control=control(failure="unknown_error")),
    ),
    "a dead origin behind a CDN": (
        "down",
        measurement(HTTP, [failed_fetch(HTTP, TIMEOUT)], control=control(status=522)),
    ),
    "a name without addresses": (
        "down",
        measurement(
            path=[],
            queries=[query(HOST, failure="dns_no_answer")],
            control=control(HOST, failure="dns_lookup_error"),
        ),
    ),
}


@pytest.mark.parametrize("case", BLOCKS)
def test_a_block_is_named(judge, case):
    mechanism, document = BLOCKS[case]
    result = judge(document)
    assert (result.verdict, result.mechanism) == ("blocked", mechanism), result.reason


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_is_not_blocked(judge, case):
    verdict, document = LOOK_ALIKES[case]
    result = judge(document)
    assert (result.verdict, result.mechanism) == (verdict, ""), result.reason
    assert result.probability < 0.5


def test_a_reason_quotes_no_address_body_or_error_text(judge):
    target = "http://100.64.7.7/?client=93.1.2.3"
    failure = "unknown_failure: read tcp 93.1.2.3:5->100.64.7.7:80: connection reset by peer"
    result = judge(measurement(HTTP, [redirect(HTTP, target), failed_fetch(target, failure)]))
    assert result.mechanism == "http.reset"
    assert "93.1" not in result.reason
    assert "100.64" not in result.reason
