"""Small measurements with known outcomes, and label files for them."""

import csv
import json
from datetime import datetime, timedelta

ADDRESS = "203.0.113.7"


def measurement(outcome, site="news", day=0, second=0, country="IT", probe_says=False, **fields):
    """`outcome` is 'loads', 'denied' (by the resolver), 'reset' (in the handshake) or 'no control'."""
    host = f"{site}.example"
    url = f"https://{host}/"
    page = {"status_code": 200, "body_length": 2}
    keys = {"blocking": probe_says, "control": {"dns": {"addrs": [ADDRESS]}, "http_request": page}}
    if outcome == "denied":
        keys["queries"] = [{"hostname": host, "failure": "dns_nxdomain_error"}]
    else:
        failure = {"loads": None, "reset": "connection_reset", "no control": "generic_timeout_error"}[outcome]
        response = {"code": 0} if failure else {"code": 200, "body": "ok"}
        keys["queries"] = [{"hostname": host, "answers": [{"ipv4": ADDRESS}]}]
        keys["tcp_connect"] = [{"ip": ADDRESS, "port": 443, "status": {"success": True}}]
        keys["tls_handshakes"] = [{"server_name": host, "failure": failure}]
        keys["requests"] = [{"request": {"url": url}, "response": response, "failure": failure}]
    if outcome == "no control":
        keys |= {"control": None, "control_failure": "generic_timeout_error"}
    return {
        "test_name": "web_connectivity",
        "report_id": f"report-{country}-{day}",
        "measurement_uid": f"uid-{site}-{country}-{day}-{second}",
        "input": url,
        "measurement_start_time": str(datetime(2024, 3, 1, 9, 30) + timedelta(days=day, seconds=second)),
        "probe_cc": country,
        "probe_asn": "AS64500",
        "test_keys": keys,
    } | fields


def campaign(sites=40, days=10, blocked_sites=12):
    """(measurement, 'yes' or 'no') for every site on every day."""
    return [
        (measurement(("denied", "reset")[site % 2], f"site{site}", day, site), "yes")
        if site < blocked_sites
        else (measurement("loads", f"site{site}", day, site), "no")
        for day in range(days)
        for site in range(sites)
    ]


def write_labelled(folder, labelled):
    """Write the rows and our kind of label file. A row whose label is None gets no line."""
    rows, labels = folder / "rows.jsonl", folder / "labels.csv"
    rows.write_text("".join(json.dumps(row) + "\n" for row, _ in labelled))
    key = ["report_id", "input", "measurement_start_time"]
    with labels.open("w", newline="") as file:
        lines = [[*(row[name] for name in key), label] for row, label in labelled if label]
        csv.writer(file).writerows([[*key, "censored"], *lines])
    return rows, labels
