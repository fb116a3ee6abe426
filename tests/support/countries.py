"""The results of invented countries, in which each row has a report_id of its own."""

import random
from datetime import UTC, datetime, timedelta

from support.results import result

NETWORKS = ["AS1", "AS2", "AS3"]
SITES = [f"site-{number:02}.example" for number in range(24)]


def at(day):
    return datetime(2024, 3, 1, tzinfo=UTC) + timedelta(days=day)


def day_of(row):
    return (datetime.fromisoformat(f"{row.measurement_start_time}Z") - at(0)) / timedelta(days=1)


def run_of(fates, day, network, probe, **fields):
    """A site's fate is a mechanism, `unproven` for a failure with no control, or empty if it loads."""
    rows = []
    for step, (site, fate) in enumerate(fates.items()):
        own = {
            "measurement_start_time": f"{at(day) + timedelta(seconds=step):%F %T}",
            "probe_cc": "XA",
            "probe_network_name": f"Carrier {network}",
            "run_id": f"{network}-{probe}-{day}",
            "probe_key": probe,
            "mechanism": fate,
            "address": "10.0.0.1" if fate == "dns.bogon" else None,
        }
        if fate == "unproven":
            own |= {"mechanism": "", "rule": "control.missing", "failure": "tls.reset"}
        verdict = "unknown" if fate == "unproven" else "blocked" if fate else "ok"
        rows.append(result(site, verdict, network=network, **own | fields))
    return rows


def country(fate=lambda *_: "", days=3, sites=SITES, code="XA", runs_a_day=24, reach=1.0):
    """`fate` is given a site, a day and a network. Each network has 12 probes, and `runs_a_day`."""
    chance, rows = random.Random(code), []
    for network in NETWORKS:
        for number in range(runs_a_day * days):
            day, caught = (number + chance.random()) / runs_a_day, chance.random() < reach
            fates = {site: fate(site, day, network) * caught for site in chance.sample(sites, len(sites))}
            rows += run_of(fates, day, network, f"{code}-{network}-{chance.randrange(12)}", probe_cc=code)
    return sorted(rows, key=lambda row: row.measurement_start_time)
