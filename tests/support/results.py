"""Results made to order, for reports."""

import re
from itertools import count, product

from blocksight.core.result import Result
from blocksight.core.results.write import writer_for

_serial = count()


def result(site, verdict, day=1, network="AS1", **fields):
    """Each is a run of its own at a second of its own, unless `fields` say otherwise."""
    serial = next(_serial)
    blocked = verdict == "blocked"
    defaults = {
        "report_id": f"20240101T000000Z_webconnectivity_IR_1_n1_{serial}",
        "measurement_uid": None,
        "input": f"https://{site}/",
        "domain": site,
        "measurement_start_time": f"2024-01-{day:02} {serial % 24:02}:{serial // 24 % 60:02}:00",
        "probe_cc": "IR",
        "probe_asn": network,
        "verdict": verdict,
        "probability": 0.9 if blocked else 0.1,
        "mechanism": "tcp.timeout" if blocked else "",
        "reason": f"It was {verdict}.",
        "http_status": 200 if verdict == "ok" else 0,
        "model_version": "model-a",
        "fingerprints_version": "prints-a",
    }
    return Result(**defaults | fields)


def uid(name):
    """A measurement_uid of OONI's form that ends in `name`."""
    return "20250101000000.000000_IR_webconnectivity_" + re.sub(r"\W", "_", name)


def probe_run(verdicts, name="run", hour=5, **fields):
    """One probe testing site-0.example, site-1.example and so on, in turn."""
    return [
        result(
            f"site-{number}.example",
            verdict,
            **{
                "report_id": name,
                "measurement_start_time": f"2024-01-01 {hour:02}:{number // 60:02}:{number % 60:02}",
            }
            | fields,
        )
        for number, verdict in enumerate(verdicts)
    ]


def save(path, results):
    writer_for(path)(results, path)
    return path


def watched(verdict_of, sites, days=14, networks=("AS1", "AS2"), hours=range(0, 24, 3), **fields):
    """Runs of a few probes on each network, as today's collector stores them: each row has its own report_id.

    `verdict_of(site, day, network)` gives a verdict, a mechanism, a dict of fields, or None for no row.
    """
    rows = []
    for day, hour, network in product(range(1, days + 1), hours, networks):
        place = f"{fields.get('probe_cc')} {network}"
        run = {"run_id": f"{place} {day} {hour}", "probe_key": f"private-key {place} {(day + hour) % 5}"}
        for second, site in enumerate(sites):
            found = verdict_of(site, day, network)
            if isinstance(found, str):
                found = {"verdict": "blocked", "mechanism": found} if "." in found else {"verdict": found}
            if found:
                own = {
                    "measurement_start_time": f"2024-01-{day:02} {hour:02}:{network[-1]:0>2}:{second:02}",
                    "measurement_uid": uid(f"{site}-{network}-{day}-{hour}"),
                }
                rows.append(result(site, day=day, network=network, **run | own | fields | found))
    return rows
