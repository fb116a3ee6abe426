"""What a whole round of `blocksight watch` costs as its state grows, publishing included.

A round reads one file of 100 simulated measurements. It is timed in a running watcher, and as a whole
process, as with --once.
"""

import argparse
import json
import multiprocessing
import os
import resource
import shutil
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markdown import hardware_line, outcome, table
from benchmarks.report import RESULTS

MOST_GROWTH, MOST_MIB = 1.5, 1000
FIRST_DAY, ROUNDS = datetime(2022, 1, 1), 5


def make_results(folder: Path, rows: int, days: int) -> None:
    """The report's simulated country, as the day files of a state."""
    import duckdb

    duckdb.execute(f"SET enable_progress_bar = false; SET VARIABLE rows = {rows}")
    duckdb.execute(
        RESULTS.replace("2592000", str(days * 86_400)).replace("2025-03-01", str(FIRST_DAY.date()))
    )
    duckdb.execute(
        "COPY (SELECT *, measurement_start_time[:10] AS day FROM results) TO $1 "
        "(FORMAT parquet, PARTITION_BY day)",
        [str(folder / "days")],
    )
    (results := folder / "state" / "results").mkdir(parents=True)
    for day in (folder / "days").iterdir():
        target = results / f"{day.name.removeprefix('day=')}.parquet"
        duckdb.execute(f"COPY (FROM read_parquet('{day}/*', hive_partitioning = false)) TO '{target}'")
    shutil.rmtree(folder / "days")


def small_file(start: datetime) -> str:
    rows = (
        {
            "test_name": "web_connectivity",
            "report_id": f"simulated-{start:%F-%T}",
            "input": f"https://site-{site}.example/",
            "test_start_time": str(start),
            "measurement_start_time": str(start + timedelta(seconds=site)),
            "probe_cc": "XA",
            "probe_asn": "AS64500",
            "test_keys": {"requests": [{"response": {"code": 200}}]},
        }
        for site in range(100)
    )
    return "".join(f"{json.dumps(row)}\n" for row in rows)


@contextmanager
def watching(folder: Path):
    from blocksight.analysis.desk.publish import Publisher
    from blocksight.analysis.watch.inputs import FolderInput
    from blocksight.analysis.watch.state import StateFolder
    from blocksight.analysis.watch.watcher import Watcher, WatchOptions
    from blocksight.bulk.local import LocalEngine
    from blocksight.core.selection import Selection

    (folder / "in").mkdir(parents=True, exist_ok=True)
    state = StateFolder(folder / "state")
    with state.own() as record, closing(LocalEngine(None, None, str(state.history), 1)) as engine:
        options = WatchOptions(show=lambda _: None, publish=Publisher(record).publish, alerts=Selection())
        yield Watcher(record, FolderInput([str(folder / "in")], Selection(), record, 0), engine, options)


def once(folder: Path) -> float:
    """The CPU time of the whole process."""
    with watching(folder) as watcher:
        assert watcher.once()
    return time.process_time()


def add_file(folder: Path, days: int) -> None:
    number = len(list((folder / "in").iterdir()))
    start = FIRST_DAY + timedelta(days=days, hours=1, minutes=20 * number)
    (folder / "in" / f"{number}.jsonl").write_text(small_file(start))


def running(folder: Path, days: int) -> float:
    seconds = []
    with watching(folder) as watcher:
        for _ in range(ROUNDS + 1):  # The first pays for the start.
            add_file(folder, days)
            began = time.process_time()
            assert watcher.round()
            seconds.append(time.process_time() - began)
    return statistics.median(seconds[1:])


def idle_round(folder: Path, files: int) -> float:
    (folder / "in").mkdir(parents=True)
    for number in range(files):
        (path := folder / "in" / f"{number}.jsonl").touch()
        os.utime(path, (0, 0))
    with watching(folder) as watcher:
        watcher.round()
        time.sleep(2.5)  # Until then the folder's time cannot show that it is unchanged.
        watcher.round()
        began = time.process_time()
        assert all(watcher.round() for _ in range(10))
        return (time.process_time() - began) / 10


def _with_peak(task, *arguments):
    return task(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def apart(task, *arguments):
    """The result and the peak MiB of a task that has a process to itself."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_with_peak, task, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.watch", description=__doc__)
    parser.add_argument("--stores", nargs="*", default=["100000:30", "5000000:30"], metavar="RESULTS:DAYS")
    parser.add_argument("--files", type=int, nargs="*", default=[100_000], help="for the idle round")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the states for the next run")
    arguments = parser.parse_args()
    print(f"{hardware_line()}. CPU seconds and peak MiB.\n")
    with TemporaryDirectory() as scratch:
        lines, costs, peaks = [], [], []
        for rows, days in (map(int, store.split(":")) for store in arguments.stores):
            folder, first = (arguments.keep or Path(scratch)) / f"{rows}-{days}", ["", ""]
            if not folder.exists():
                folder.mkdir(parents=True)
                apart(make_results, folder, rows, days)
                seconds, peak = apart(once, folder)
                first = [f"{seconds:.0f}", f"{peak:.0f}"]
                peaks.append(peak)
            seconds, peak = apart(running, folder, days)
            add_file(folder, days)
            whole, _ = apart(once, folder)
            lines.append([f"{rows:,}", days, *first, f"{seconds:.2f}", f"{peak:.0f}", f"{whole:.2f}"])
            costs.append((seconds, whole))
            peaks.append(peak)
        if lines:
            header = ["stored results", "days", "first start", "its peak", "a round", "its peak", "--once"]
            print(table(header, lines), end="\n\n")
            for name, each in zip(("A round", "--once"), zip(*costs, strict=True), strict=True):
                growth = max(each) / each[0]
                print(f"{name} grows {growth:.2f} times: {outcome(growth <= MOST_GROWTH)}.", end=" ")
            print(f"Under {MOST_MIB} MiB: {outcome(max(peaks) < MOST_MIB)}.", flush=True)
        for files in arguments.files:
            seconds, _ = apart(idle_round, Path(scratch) / f"idle-{files}", files)
            print(f"An idle round after {files:,} files: {seconds * 1000:.0f} ms.")


if __name__ == "__main__":
    main()
