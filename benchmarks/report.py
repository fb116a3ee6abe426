"""`blocksight report` on a simulated month of one large country, against one plain DuckDB GROUP BY."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.markdown import hardware_line, outcome, table

TARGET_RATIO, TARGET_BYTES = 10, 1.5e9
BLOCKSIGHT = str(Path(sys.executable).with_name("blocksight"))

# 30 days, 3,000 URLs of 2,500 sites, and 200 networks of very unequal size. A run tests 100 URLs. A tenth of
# the sites are blocked, some of them for a while or on some networks. 1% of the other rows fail by chance,
# and 1% of the runs have a failing connection.
RESULTS = """
CREATE MACRO chance(a, b) AS hash(a, b) % 1000000 / 1e6;
CREATE VIEW results AS
WITH drawn AS (
    SELECT i, i // 100 AS run, 64500 + floor(200 * chance(run, 'network') ** 4)::INT AS asn,
        TIMESTAMP '2025-03-01' + to_seconds(run * 100 * 2592000 // getvariable('rows')) AS run_start,
        run_start + to_seconds(i % 100 * 3) AS time,
        ((hash(run) % 3000 + i % 100 * 29) % 3000)::INT AS url, url % 2500 AS site,
        'site-' || site || '.example' AS host, day(time) - site // 10 % 25 AS age,
        site % 10 = 0 AND chance(i, 'reach') < 0.9 AND (site % 30 = 0 OR age BETWEEN 3 AND 9)
            AND (site % 40 != 0 OR asn % 3 = 0) AS censored,
        chance(run, 'failing') < 0.01 OR chance(i, 'stray') < 0.01 AS failed,
        CASE WHEN censored OR failed THEN 'blocked' WHEN site % 37 = 1 THEN 'down'
            WHEN chance(i, 'unknown') < 0.03 THEN 'unknown' ELSE 'ok' END AS verdict,
        CASE WHEN censored THEN ['dns.bogon', 'tls.reset', 'http.blockpage'][1 + (site // 10 + asn) % 3]
            WHEN failed THEN 'tcp.timeout' ELSE '' END AS mechanism
    FROM range(getvariable('rows')) AS rows(i)
)
SELECT
    strftime(run_start, '%Y%m%dT%H%M%SZ_webconnectivity_XA_') || asn || '_n1_' || md5(run::VARCHAR)[:16]
        AS report_id,
    strftime(time, '%Y%m%d%H%M%S.%f_XA_webconnectivity_') || md5(i::VARCHAR)[:16] AS measurement_uid,
    'https://' || host || if(url < 2500, '/', '/news/') AS input, host AS domain,
    time::VARCHAR AS measurement_start_time, 'XA' AS probe_cc, 'AS' || asn AS probe_asn,
    verdict, round(if(verdict = 'blocked', 0.8, 0) + chance(i, 'p') / 5, 4) AS probability, mechanism,
    if(verdict = 'ok', 'The page loaded and matches the control.',
        'The probe could not load ' || host || ' (' || mechanism || '), while the control could.') AS reason,
    if(verdict = 'ok' OR mechanism = 'http.blockpage', 200, 0)::BIGINT AS http_status,
    'simulated' AS model_version, NULL::VARCHAR AS fingerprints_version, 1::BIGINT AS format_version,
    'web_connectivity' AS test_name, 'Network ' || asn AS probe_network_name,
    if(run % 4 = 0, 'AS15169', 'AS' || asn) AS resolver_asn,
    'x' || md5(run::VARCHAR)[:16] AS run_id, 'x' || md5(asn || ' ' || run % 50)[:16] AS probe_key,
    nullif(mechanism, '') AS failure, if(mechanism = 'dns.bogon', '10.10.34.' || asn % 3, NULL) AS address,
    if(mechanism = 'http.blockpage', 't' || asn % 20, NULL) AS page_template
FROM drawn
"""
MAKE = f"""
import duckdb, sys
duckdb.execute(f"SET enable_progress_bar = false; SET VARIABLE rows = {{int(sys.argv[2])}}")
duckdb.execute({RESULTS!r})
duckdb.execute("COPY results TO $1", [sys.argv[1]])
"""
PLAIN = """
import duckdb, sys
duckdb.execute('''
    CREATE TABLE counts AS
    SELECT probe_asn, input, measurement_start_time::DATE AS day, verdict, count(DISTINCT report_id) AS runs
    FROM query_table($1) GROUP BY ALL
''', [sys.argv[1]])
"""


class Cost(NamedTuple):
    cpu_seconds: float
    peak_bytes: int


def cost(*command: object) -> Cost:
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{command[0]} exited with {process.returncode}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.report", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="default: %(default)s")
    parser.add_argument("--format", choices=("parquet", "jsonl", "csv"), default="parquet")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        results, page = Path(folder) / f"results.{arguments.format}", Path(folder) / "report.html"
        cost(sys.executable, "-c", MAKE, results, arguments.rows)
        plain = cost(sys.executable, "-c", PLAIN, results)
        report = cost(BLOCKSIGHT, "report", results, "-o", page, "-o", page.with_suffix(".csv"))
        page_bytes = page.stat().st_size
    ratio = report.cpu_seconds / plain.cpu_seconds
    rows = [
        (
            "CPU",
            f"at most {TARGET_RATIO} times the GROUP BY",
            f"{ratio:.1f} times: {report.cpu_seconds:.1f} s against {plain.cpu_seconds:.1f} s",
            outcome(ratio <= TARGET_RATIO),
        ),
        (
            "peak memory",
            f"under {TARGET_BYTES / 1e9} GB",
            f"{report.peak_bytes / 1e9:.2f} GB; the GROUP BY takes {plain.peak_bytes / 1e9:.2f} GB",
            outcome(report.peak_bytes < TARGET_BYTES),
        ),
        ("the page", "", f"{page_bytes / 1e6:.1f} MB", ""),
    ]
    print(table(["what", "target", "measured", "outcome"], rows))
    print(f"\n{arguments.rows:,} simulated results as {arguments.format}, on {hardware_line()}.")


if __name__ == "__main__":
    main()
