"""The features themselves, apart from any model."""

import json
from math import nan

import pytest

from blocksight_transformer.examination import examine
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support.measurements import (
    ELSEWHERE,
    SITE,
    connect,
    control,
    failed_fetch,
    fetch,
    handshake,
    measurement,
    query,
)

HOST, HTTP = "harbour.example", "http://harbour.example/"
TIMEOUT = "generic_timeout_error"
UNANSWERED = {"path": [], "tls_handshakes": None}


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (measurement(), (0, 0, 0, 0, 200, 1)),
        (measurement(HTTP), (0, 0, 0, nan, 200, 1)),
        (measurement(control=None), (0, nan, 0, 0, 200, nan)),
        (measurement(HTTP, [fetch(HTTP, body=None)]), (0, 0, 0, nan, 200, nan)),
        (measurement(HTTP, queries=[query(HOST, ELSEWHERE)]), (0, 0.5, 0, nan, 200, 1)),
        (
            measurement(queries=[query(HOST, failure="dns_nxdomain_error")], **UNANSWERED),
            (1, 1, nan, nan, 0, 0),
        ),
        (
            measurement(queries=[query(HOST, failure="dns_server_failure")], **UNANSWERED),
            (0.5, 1, nan, nan, 0, 0),
        ),
        (
            measurement(tcp_connect=[connect(failure="connection_refused")], **UNANSWERED),
            (0, 0, 1, nan, 0, 0),
        ),
        (measurement(path=[], tls_handshakes=[handshake(HOST, "ssl_invalid_hostname")]), (0, 0, 0, 1, 0, 0)),
        (measurement(header={"test_keys": None}), (nan, nan, nan, nan, 0, nan)),
        (EXAMPLE_MEASUREMENT, (0, 0, 0, nan, 0, 0)),
    ],
)
def test_evidence_features(document, expected):
    assert examine(document).features == pytest.approx((*expected, nan, nan, nan), nan_ok=True)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (
            {
                "queries": [query(HOST, ELSEWHERE)],
                "tcp_connect": [connect(ELSEWHERE, t0=1, t=1.05), connect(SITE, t0=1, t=1.02)],
            },
            (50, 50, 30),
        ),
        ({"tcp_connect": [connect(failure=TIMEOUT)], **UNANSWERED}, (10_000, 10_000, nan)),
        ({"tcp_connect": [connect(failure=TIMEOUT, t0=1, t=1.002)], **UNANSWERED}, (10_000, 10_000, nan)),
        ({"tcp_connect": [connect(t0=1, t=1.05)], "control": control(rtt_ms=10)}, (50, 50, 40)),
        (
            {
                "network_events": [
                    {"operation": operation, "t": t}
                    for operation, t in [
                        ("write", 1),
                        ("read", 1.02),
                        ("read", 1.5),
                        ("write", 2),
                        ("read", 2.08),
                    ]
                ]
            },
            (20, 80, nan),
        ),
        (
            {
                "tcp_connect": [connect(t0=1, t=1.05)],
                "path": [],
                "tls_handshakes": [handshake(HOST, TIMEOUT, t0=2, t=12)],
            },
            (50, 10_000, 0),
        ),
        (
            {"path": [failed_fetch(f"https://{HOST}/", TIMEOUT, t=2)], "header": {"test_runtime": 32}},
            (30_000, 30_000, nan),
        ),
        ({"tcp_connect": [connect(t0=0, t=0)]}, (nan, nan, nan)),
        ({"tcp_connect": [connect(t0=0, t=1e300)], "network_events": "junk"}, (nan, nan, nan)),
    ],
)
def test_timing_features(keys, expected):
    assert examine(measurement(**keys)).features[6:] == pytest.approx(expected, nan_ok=True)


def test_pythons_words_for_missing_numbers_read_as_null_outside_strings():
    url = 'https://harbour.example/"NaN,Infinity'
    row = examine(measurement(url, header={"test_runtime": nan, "probe_cc": float("-inf")}))
    assert (row.subject.input, row.subject.probe_cc, row.features[4]) == (url, None, 200)


@pytest.mark.parametrize("more", [{}, {"test_name": "web_connectivity", "model_version": "1"}])
def test_a_line_of_results_is_not_a_measurement(more):
    assert "no test_keys" in examine(json.dumps({"input": HTTP, "verdict": "ok"} | more)).cause


def test_identity_ignores_serialisation_but_not_what_happened():
    document = measurement(HTTP)
    pretty = json.dumps(json.loads(document) | {"measurement_uid": "x"}, indent=2, sort_keys=True)
    assert examine(pretty).identity == examine(memoryview(document)).identity
    assert examine(measurement(HTTP, [fetch(HTTP, 403)])).identity != examine(document).identity


def test_hops_are_described_beside_the_control():
    (hop,) = examine(EXAMPLE_MEASUREMENT, describe=True).hops
    steps = {step.layer: (step.probe, step.control) for step in hop.steps}
    assert steps["dns"] == ("203.0.113.7", "203.0.113.7")
    assert steps["tls"][0] == "was reset"
    assert steps["http"] == ("not reached", "200, 0 bytes")
