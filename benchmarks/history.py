"""What history costs: CPU a row in each store, and space for a day of a million measurements."""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.markdown import hardware_line, table
from blocksight.core.result import Subject
from blocksight.planning.processes import ProcessTree
from blocksight_transformer.history import History, open_history
from blocksight_transformer.history.store import RETENTION_SECONDS
from blocksight_transformer.observation import Finding, Observation
from blocksight_transformer.rules import pages

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.valkey import valkey

DAYS_KEPT = RETENTION_SECONDS // 86_400 + 2
"""Today, and a day for late uploads, beyond the retention."""
REPORT_ROWS = 50

_chance = random.Random(0)
_COUNTRIES = [first + second for first in "ABCDEFGHIJKLMNO" for second in "ABCDEFGHIJ"]
_COUNTRY_WEIGHTS = [1 / rank for rank in range(1, len(_COUNTRIES) + 1)]


def invent(rows: int, day: int, domains: int) -> list[Observation]:
    """Reports of 50 rows, from 150 countries of very unequal size, with 30 networks each."""
    invented = []
    for country in _chance.choices(_COUNTRIES, _COUNTRY_WEIGHTS, k=rows // REPORT_ROWS):
        network = f"AS{_chance.randint(1, 30)}"
        for _ in range(REPORT_ROWS):
            subject = Subject(
                measurement_start_time=f"2024-01-{day:02} 12:00:00",
                probe_cc=country,
                probe_asn=network,
                domain=f"site{_chance.randrange(domains)}.example",
            )
            rule = pages.NOTICE if _chance.random() < 0.05 else pages.VERIFIED
            invented.append(Observation(subject, _chance.randbytes(8), (), Finding(rule, "")))
    return invented


def opened(store: str) -> closing[History]:
    history = open_history(store)
    assert history is not None
    return closing(history)


def feed(call: Callable[[list[Observation]], object], rows: list[Observation], size: int) -> None:
    for start in range(0, len(rows), size):
        call(rows[start : start + size])


def cpu_a_row(store: str, server_seconds: Callable[[], float]) -> list[float]:
    """µs in this process and in the server, for batches of 200 and of 1, after 30 days of 10,000 rows."""
    figures = []
    with opened(store) as history:
        for day in range(1, 31):
            feed(history.record, invent(10_000, day, domains=200), 1000)
        for size, count in ((200, 40_000), (1, 5000)):
            rows = invent(count, 31, domains=200)
            before = time.process_time(), server_seconds()
            feed(history.exchange, rows, size)
            used = time.process_time() - before[0], server_seconds() - before[1]
            figures += [seconds / count * 1e6 for seconds in used]
    return figures


def main() -> None:
    with tempfile.TemporaryDirectory() as name, valkey(name) as server:
        speeds = {
            "memory": cpu_a_row("memory", float),
            "file": cpu_a_row(f"{name}/speed.db", float),
            "Valkey": cpu_a_row(server.url, ProcessTree(server.process.pid).cpu_seconds),
        }
        client = server.client()
        client.execute_command("FLUSHALL SYNC")
        empty = client.info()["used_memory"]
        day = invent(1_000_000, 1, domains=2500)
        for store in (f"{name}/size.db", server.url):
            with opened(store) as history:
                feed(history.record, day, 2000)
        sizes = {"file": Path(name, "size.db").stat().st_size, "Valkey": client.info()["used_memory"] - empty}
    pairs = len({(row.subject.probe_cc, row.subject.domain) for row in day})
    print(f"{hardware_line()}. CPU µs a row.\n")
    lines = [[store, *(f"{figure:.0f}" for figure in figures)] for store, figures in speeds.items()]
    print(table(["store", "batches of 200", "and in the server", "of 1", "and in the server"], lines))
    print(f"\nA day of a million measurements, with {pairs:,} pairs of country and domain.\n")
    spaces = [[store, f"{size / 1e6:.1f}", f"{size * DAYS_KEPT / 1e6:.0f}"] for store, size in sizes.items()]
    print(table(["store", "MB a day", f"MB for {DAYS_KEPT} days"], spaces))


if __name__ == "__main__":
    main()
