"""`blocksight classify` beside merely loading the same files; with `cluster`, what its client costs."""

import io
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from isal import igzip

from benchmarks.data import data_folder
from benchmarks.markdown import hardware_line, outcome, table
from benchmarks.peers.environments import install, pinned_version

COPIES, ROUNDS = 8, 3
BLOCKSIGHT = str(Path(sys.executable).with_name("blocksight"))

PLAIN = """
import gzip, json, sys
for path in sys.argv[1:]:
    with gzip.open(path) as lines:
        for line in lines:
            json.loads(line)
"""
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
    cpu_seconds: float
    peak_mib: float


def run(command: list[str], cores: int) -> Run:
    """CPU includes the children that it waited for. Memory is its largest process's."""
    chosen = sorted(os.sched_getaffinity(0))[-cores:]
    # A process inherits its parent's peak memory, so a small one starts it.
    starter = (
        "import os, resource, subprocess, sys;"
        f"os.sched_setaffinity(0, {chosen});"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", starter, *command], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Run(time.perf_counter() - started, *map(float, done.stdout.split()))


def as_tar(lines: list[bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for number, line in enumerate(lines):
            post = b'{"format":"json","content":%s}' % line
            # As long as OONI's names, which need a second header.
            member = tarfile.TarInfo(f"{'incoming/' * 8}20200921100000.{number:06}_IT_webconnectivity_0.post")
            member.size = len(post)
            tar.addfile(member, io.BytesIO(post))
    return packed.getvalue()


def make_files(folder: Path) -> int:
    """Each copy gets report ids of its own, so that history takes its rows as new. Returns the rows."""
    rows = 0
    for file in sorted((data_folder() / "real").glob("20*.jsonl.gz")):
        text = igzip.decompress(file.read_bytes())
        for copy in range(COPIES):
            lines = text.replace(b'"report_id":"', b'"report_id":"%d' % copy).splitlines()
            rows += len(lines)
            (folder / f"{copy}-{file.name}").write_bytes(igzip.compress(b"\n".join(lines), 3))
        (folder / f"{file.name}.tar").write_bytes(igzip.compress(as_tar(lines), 3))
    (folder / "one-row").write_bytes(igzip.compress(lines[0]))
    return rows


def one_machine(folder: Path, rows: int) -> None:
    files, tars = sorted(map(str, folder.glob("*.gz"))), sorted(map(str, folder.glob("*.tar"))) * COPIES
    classify = [BLOCKSIGHT, "classify", "-o", f"{folder}/results.parquet"]
    oonidata = f"oonidata {pinned_version('oonidata', 'oonidata')}, loading only"
    commands = {
        "`gzip.open` and `json.loads`": ([sys.executable, "-c", PLAIN], files, 1),
        oonidata: ([str(install("oonidata") / "bin" / "python"), "-c", OONIDATA], files, 1),
        "classify": (classify, files, 1),
        "classify, two cores": (classify, files, 2),
        "classify, OONI's tars": (classify, tars, 1),
    }
    # In turns, so that a change in the machine's load falls on every side.
    rounds = [
        [
            (run([*command, *inputs], cores), run([*command, f"{folder}/one-row"], cores))
            for command, inputs, cores in commands.values()
        ]
        for _ in range(ROUNDS)
    ]
    plain, theirs, ours, two, _ = runs = [
        Run(
            median(whole.seconds - start.seconds for whole, start in pairs),
            median(whole.cpu_seconds - start.cpu_seconds for whole, start in pairs),
            max(whole.peak_mib for whole, _ in pairs),
        )
        for pairs in zip(*rounds, strict=True)
    ]
    lines = [
        (name, f"{rows / each.seconds:,.0f}", f"{each.cpu_seconds / rows * 1e6:.0f}", f"{each.peak_mib:.0f}")
        for name, each in zip(commands, runs, strict=True)
    ]
    cpu = ours.cpu_seconds / plain.cpu_seconds
    speed, cores = theirs.seconds / ours.seconds, ours.seconds / two.seconds
    ratios = [
        ("CPU against `gzip.open` and `json.loads`", f"{cpu:.2f}", "at most 0.65", outcome(cpu <= 0.65)),
        ("rows/s against oonidata", f"{speed:.2f}", "at least 2", outcome(speed >= 2)),
        ("two cores against one", f"{cores:.2f}", "at least 1.7", outcome(cores >= 1.7)),
    ]
    print(table((f"{rows:,} rows", "rows/s", "CPU µs a row", "MiB, largest process"), lines), end="\n\n")
    print(table(("ratio", "figure", "target", ""), ratios))


def cluster(folder: Path, rows: int) -> None:
    from distributed import LocalCluster

    for times in (1, 10):
        (folder / f"times-{times}").mkdir()
        for file in folder.glob("*.gz"):
            for link in range(times):
                os.link(file, folder / f"times-{times}" / f"{link}-{file.name}")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as dask:
        classify = [BLOCKSIGHT, "classify", "--cluster", dask.scheduler_address]
        few, many = (
            run([*classify, f"{folder}/times-{times}", "-o", f"{folder}/set-{times}/"], 2)
            for times in (1, 10)
        )
    growth = many.peak_mib / few.peak_mib
    lines = [
        ("CPU µs a row", f"{(many.cpu_seconds - few.cpu_seconds) / (9 * rows) * 1e6:.0f}", "", ""),
        ("MiB", f"{many.peak_mib:.0f}", "", ""),
        ("memory at ten times the files", f"{growth:.2f}", "at most 1.1", outcome(growth <= 1.1)),
    ]
    print(table(("a cluster's client", "figure", "target", ""), lines))


def main() -> None:
    with TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        rows = make_files(Path(folder))
        print(hardware_line(), end="\n\n")
        (cluster if sys.argv[1:] == ["cluster"] else one_machine)(Path(folder), rows)


if __name__ == "__main__":
    main()
