"""What a censor's blocks have in common is listed, and can be fed back as fingerprints."""

import pytest

import blocksight
from blocksight.analysis.report.signatures import KINDS
from blocksight.core.errors import InvalidInputError
from support import measurements as made
from support.certificates import chain
from support.commands import run
from support.results import result, save, watched
from support.spreadsheet import read_rows

SHOWN = {
    "dns.example": {"mechanism": "dns.forged", "address": "62.40.50.60", "rule": "dns.forged"},
    "known.example": {
        "mechanism": "dns.sinkhole",
        "address": "62.40.50.61",
        "rule": "dns.sinkhole",
        "fingerprint": "ooni.ir_1",
        "page_template": "t-other",
    },
    "tls.example": {
        "mechanism": "tls.certificate",
        "address": "81.10.20.30",
        "certificate_issuer": "=Filter, CA",
    },
    "page.example": {
        "mechanism": "http.blockpage",
        "redirect_host": "stop.example",
        "page_template": "t-notice",
    },
    "reset.example": {"mechanism": "tls.reset", "address": "81.10.20.31"},
}


def censored(site, day, network):
    return SHOWN[site] | {"verdict": "blocked"} if site in SHOWN and day > 2 else "ok"


@pytest.fixture(scope="module")
def results():
    return watched(censored, [*SHOWN, "a.example", "b.example"], days=4)


def listed(results, **options):
    return {
        each["value"]: each for each in blocksight.report(results, by="signature", **options)["signatures"]
    }


def test_each_kind_is_listed_and_a_sites_own_address_is_not(results):
    found = listed(results)
    assert {
        value: (each["kind"], each["fingerprint"] or each["status"]) for value, each in found.items()
    } == {
        "62.40.50.60": ("address", "new"),
        "62.40.50.61": ("address", "ooni.ir_1"),
        "=Filter, CA": ("certificate_issuer", "new"),
        "stop.example": ("redirect_host", "new"),
        "t-notice": ("page_template", "new"),
        "t-other": ("page_template", "new"),
    }
    forged = found["62.40.50.60"]
    assert (forged["measurements"], forged["sites"], forged["networks"]) == (
        32,
        ["dns.example"],
        ["AS1", "AS2"],
    )
    assert (forged["first_day"], forged["last_day"]) == ("2024-01-03", "2024-01-04")
    assert forged["link"].endswith("dns_example_AS2_4_21")
    narrowed = listed(results, asn=1, since="2024-01-04")["62.40.50.60"]
    assert (narrowed["measurements"], narrowed["first_day"]) == (8, "2024-01-04")


@pytest.mark.parametrize(
    ("probes", "sites", "address", "is_listed"),
    [
        (1, 20, "192.168.1.1", False),
        (2, 2, "192.168.1.1", False),
        (2, 3, "10.10.34.35", True),
        (3, 1, "10.10.34.35", True),
        (1, 4, "62.40.50.60", False),
        (1, 5, "62.40.50.60", True),
        (9, 9, "[scrubbed]", False),
    ],
)
def test_only_what_many_share_is_listed(probes, sites, address, is_listed):
    fields = {"mechanism": "dns.bogon", "address": address}
    rows = [
        result(
            f"{site}.example", "blocked", day, run_id=f"{probe} {site} {day}", probe_key=f"p{probe}", **fields
        )
        for probe in range(probes)
        for site in range(sites)
        for day in (1, 2, 3)
    ]
    assert list(listed(rows)) == [address] * is_listed


def test_the_command_prints_them(results, tmp_path):
    shown, _ = run("report", save(tmp_path / "r.csv", results), "--by", "signature", "-o", tmp_path / "s.csv")
    assert "known: ooni.ir_1" in shown and "2024-01-03 to 2024-01-04" in shown and "--fingerprints" in shown
    assert "'=Filter, CA" in {row["pattern"] for row in read_rows(tmp_path / "s.csv")}
    with pytest.raises(InvalidInputError, match="signature alone"):
        blocksight.report(results, by="signature,day")


def hijacked(site, header):
    """Each kind of signature, in a raw measurement of `site`."""
    url, secure = f"http://{site}/", f"https://{site}/"
    lookup = {"queries": [made.query(site, made.ELSEWHERE, asn=64700)]}
    refused = made.handshake(site, "ssl_unknown_authority", peer_certificates=chain(site, "Filter Ltd"))
    return {
        "address": made.measurement(
            secure,
            [made.failed_fetch(secure, "ssl_invalid_hostname")],
            header,
            **lookup,
            tcp_connect=[made.connect(made.ELSEWHERE)],
            tls_handshakes=[made.handshake(site, "ssl_invalid_hostname")],
        ),
        "certificate_issuer": made.measurement(
            secure, [made.failed_fetch(secure, "ssl_unknown_authority")], header, tls_handshakes=[refused]
        ),
        "redirect_host": made.measurement(
            url,
            [
                made.redirect(url, "http://stop.example/?who=7", {}),
                made.fetch("http://stop.example/?who=7", body=made.NOTICE),
            ],
            header,
        ),
        "page_template": made.measurement(url, [made.fetch(url, body=made.NOTICE, headers={})], header),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_signature_is_a_fingerprint_that_matches(tmp_path, kind):
    rows = [
        hijacked(f"site-{n}.example", {"probe_id": f"p{n}", "report_id": f"r{n}"})[kind] for n in range(3)
    ]
    saved = tmp_path / "new.csv"
    before = blocksight.report(blocksight.classify(rows, history="none"), saved, by="signature")["signatures"]
    assert {each["status"] for each in before} == {"new"}
    header, *lines = saved.read_text().splitlines()
    [line] = (each for each in lines if f",{kind}," in each)
    saved.write_text(f"{header}\n{line}\n")

    results = blocksight.classify(rows, history="none", fingerprints=saved)
    assert {each.fingerprint for each in results} == {read_rows(saved)[0]["name"]}
    assert {each["kind"]: each["status"] for each in listed(results).values()}[kind] == "known"
