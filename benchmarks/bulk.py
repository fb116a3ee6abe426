"""`blocksight classify` on one core against merely loading the same files with oonidata, and its memory."""

import gzip
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from isal import igzip

from benchmarks.data import data_folder
from benchmarks.markdown import hardware_line, outcome, table
from benchmarks.peers.environments import install, pinned_version
from blocksight.planning.processes import ProcessTree

COPIES, ROUNDS = 10, 2
TARGET_RATIO, FLAT_RATIO = 1.5, 1.1
BLOCKSIGHT = str(Path(sys.executable).with_name("blocksight"))

# The two calls with which oonidata's own tools read a file. Rows that it rejects count in its favour.
OONIDATA = """
import sys
from oonidata.dataclient import load_measurement, stream_jsonl
for path in sys.argv[1:]:
    with open(path, "rb") as stream:
        for row in stream_jsonl(stream):
            try:
                load_measurement(msmt=row)
            except Exception:
                pass
"""


class Run(NamedTuple):
    seconds: float
    peak_mib: float


def run(command: list[str], *, one_core: bool) -> Run:
    """Wall time from start to exit, and the highest resident memory of all its processes together."""
    pin = (lambda: os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})) if one_core else None
    started, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=pin)
    tree = ProcessTree(process.pid)
    while True:
        try:
            _, errors = process.communicate(timeout=0.1)
            break
        except subprocess.TimeoutExpired:
            peak = max(peak, tree.rss_bytes())
    if process.returncode:
        raise RuntimeError(errors.decode())
    return Run(time.perf_counter() - started, peak / 2**20)


def multiply(files: list[Path], folder: Path) -> tuple[list[Path], int]:
    """Each copy gets report ids of its own, so that history takes its rows as new."""
    copies, rows = list(files), 0
    for file in files:
        text = gzip.decompress(file.read_bytes())
        rows += len(text.splitlines())
        for copy in range(1, COPIES):
            copies.append(folder / f"{copy}-{file.name}")
            renamed = text.replace(b'"report_id":"', b'"report_id":"%d' % copy)
            copies[-1].write_bytes(igzip.compress(renamed, 3))
    return copies, rows


def main() -> None:
    oonidata = str(install("oonidata") / "bin" / "python")
    real = sorted((data_folder() / "real").glob("*.jsonl.gz"))
    with TemporaryDirectory() as folder:
        many, rows = multiply(real, Path(folder))

        def classify(files: list[Path], *flags: str) -> list[str]:
            return [BLOCKSIGHT, "classify", *map(str, files), "-o", f"{folder}/results.jsonl", *flags]

        fingerprints = ("--fingerprints", str(data_folder() / "fingerprints"))
        commands = {
            "theirs": [oonidata, "-c", OONIDATA, *map(str, many)],
            "ours": classify(many, "--jobs", "1"),
            "theirs, small": [oonidata, "-c", OONIDATA, *map(str, real)],
            "ours, small": classify(real, "--jobs", "1"),
        }
        # In turns, so that a change in the machine's load falls on both sides.
        rounds = [{name: run(each, one_core=True) for name, each in commands.items()} for _ in range(ROUNDS)]
        runs = {
            name: Run(*map(median, zip(*(each[name] for each in rounds), strict=True))) for name in commands
        }
        runs["fingerprints"] = run(classify(many, "--jobs", "1", *fingerprints), one_core=True)
        runs["cores, small"] = run(classify(real), one_core=False)
        runs["cores"] = run(classify(many), one_core=False)
    report(runs, rows)


def report(runs: dict[str, Run], rows: int) -> None:
    theirs = f"oonidata {pinned_version('oonidata', 'oonidata')}, loading only, one core"
    titles = {
        "theirs, small": theirs,
        "ours, small": "classify, one core",
        "cores, small": "classify, all cores",
        "theirs": theirs,
        "ours": "classify, one core",
        "fingerprints": "classify with fingerprints, one core",
        "cores": "classify, all cores",
    }
    lines = []
    for name, title in titles.items():
        count = rows if name.endswith("small") else rows * COPIES
        lines.append(
            (title, f"{count:,}", f"{count / runs[name].seconds:,.0f}", f"{runs[name].peak_mib:.0f}")
        )
    print(hardware_line(), table(("run", "rows", "rows/s, start-up included", "peak MiB"), lines), sep="\n\n")

    def speed(size: str, count: int) -> tuple[str, ...]:
        ratio = runs[f"theirs{size}"].seconds / runs[f"ours{size}"].seconds
        name = f"rows/s against oonidata, {count:,} rows"
        return name, f"{ratio:.2f}", f"at least {TARGET_RATIO}", outcome(ratio >= TARGET_RATIO)

    def memory(name: str, where: str) -> tuple[str, ...]:
        ratio = runs[name].peak_mib / runs[f"{name}, small"].peak_mib
        title = f"memory at {COPIES} times the rows, {where}"
        return title, f"{ratio:.2f}", f"at most {FLAT_RATIO}", outcome(ratio <= FLAT_RATIO)

    ratios = [
        speed(", small", rows),
        speed("", rows * COPIES),
        memory("ours", "one core"),
        memory("cores", "all cores"),
    ]
    print("", table(("ratio", "figure", "target", ""), ratios), sep="\n")


if __name__ == "__main__":
    main()
