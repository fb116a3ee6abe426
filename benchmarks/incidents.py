"""`blocksight incidents` on real data and on simulated countries, and its cost at a million results.

The worlds come from `tools/`, beside the test data.
"""

import argparse
import csv
import json
import os
import runpy
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow
import pyarrow.parquet

from benchmarks import ooni_detector
from benchmarks.data import data_folder
from benchmarks.markdown import hardware_line, outcome, table

BLOCKSIGHT = str(Path(sys.executable).with_name("blocksight"))
LEAST_FOUND, MOST_FALSE, MOST_REPEATED, DELAY_RATIO = 23, 1, 1, 0.25
MOST_MIB, MOST_GROWTH = 1000, 1.25
# The hours within which each event must be found, and in how many messages.
EVENT_TARGETS = {
    "shutdown": (6, 1),
    "two_networks_dark": (10, 1),
    "allow_list": (2, 1),
    "small_wave": (3, 2),
    "large_wave": (2, 2),
    "exam_hours": (9, 1),
    "control_blocked_too": (12, 1),
    "failing_resolver": (8, 1),
}
FOUND_SHARE, MOST_FALSE_IN_A_WORLD = 0.95, 3
MOST_OUTAGES, HAD_SHUTDOWNS = 4, "MM"
KENYA_INCIDENTS, KENYA_KNOWN_BY, KENYA_DATED_SHARE = 2, "2024-11-07T09:00:00Z", 0.93

OTHER_WORLDS: dict[str, dict[str, float]] = {
    "sparse": {"networks": 6, "busiest_runs_a_day": 6},
    "busy": {"days": 30, "sites": 80, "networks": 20, "busiest_runs_a_day": 80},
    "noisy": {"stray": 0.03, "flaky": 0.25, "reach": 0.75, "bad_runs": 0.05, "office_share": 0.25},
}


class Detection(NamedTuple):
    incidents: list[dict[str, Any]]
    cpu_seconds: float
    peak_mib: float


def tool(name: str) -> dict[str, Any]:
    return runpy.run_path(os.fspath(data_folder().parent / "tools" / f"{name}.py"))


def saved(results: list[dict[str, Any]], folder: Path) -> Path:
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(results), folder / "results.parquet")
    return folder / "results.parquet"


def classified(measurements: Iterable[dict[str, Any]] | Path, folder: Path) -> Path:
    raw = measurements
    if not isinstance(raw, Path):
        with (raw := folder / "raw.jsonl").open("w") as stream:
            stream.writelines(f"{json.dumps(row)}\n" for row in measurements)
    subprocess.run(
        [BLOCKSIGHT, "classify", raw, "-o", folder / "results.parquet"], check=True, capture_output=True
    )
    return folder / "results.parquet"


def detect(path: Path) -> Detection:
    # A child's peak starts at its parent's size, so a small process starts the command and measures it.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used[0] + used[1], used.ru_maxrss / 1024)"
    )
    printed = subprocess.check_output([sys.executable, "-c", measure, BLOCKSIGHT, "incidents", path])
    *lines, usage = printed.splitlines()
    return Detection([json.loads(line) for line in lines], *map(float, usage.split()))


def kenya(_: list[int], folder: Path) -> str:
    path = classified(data_folder() / "kenya" / "2024_telegram.jsonl.gz", folder)
    incidents = detect(path).incidents
    with (data_folder() / "kenya" / "labels.csv").open() as stream:
        censored = {row["measurement_uid"] for row in csv.DictReader(stream) if row["censored"] == "yes"}
    periods = [
        (part["network"], *(part["evidence"][end]["time"] for end in ("first_blocked", "last_blocked")))
        for incident in incidents
        for part in incident["by_network"]
    ]

    def dated_share(rows: list[dict[str, Any]]) -> float:
        times = [(row["probe_asn"], row["measurement_start_time"].replace(" ", "T") + "Z") for row in rows]
        return sum(any(own == n and a <= time <= b for n, a, b in periods) for own, time in times) / len(rows)

    rows = pyarrow.parquet.read_table(path).to_pylist()
    by_label = dated_share([row for row in rows if row["measurement_uid"] in censored])
    by_verdict = dated_share([row for row in rows if row["verdict"] == "blocked"])
    known = max(incidents, key=lambda each: each["evidence"]["blocked"])["detected_at"]
    lines = [
        ["incidents", len(incidents), outcome(len(incidents) <= KENYA_INCIDENTS)],
        ["the block of 7 November is known at", known, outcome(known <= KENYA_KNOWN_BY)],
        [
            "rows labelled blocked, inside their network's dates",
            f"{by_label:.1%}",
            outcome(by_label >= KENYA_DATED_SHARE),
        ],
        ["rows classified blocked, likewise", f"{by_verdict:.1%}", outcome(by_verdict >= KENYA_DATED_SHARE)],
    ]
    return table(["Kenya's Telegram tests (real)", "figure", "target"], lines)


def volumes(_: list[int], folder: Path) -> str:
    """Each series alone, so that no other country shows that a gap was OONI's."""
    lines = []
    for path in sorted((data_folder() / "volumes").glob("*.csv")):
        with path.open() as days:
            found = detect(classified(tool("event_world")["replay"](path.stem, csv.DictReader(days)), folder))
        began = [each["began"][:10] for each in found.incidents]
        met = "" if path.stem == HAD_SHUTDOWNS else outcome(len(began) <= MOST_OUTAGES)
        lines.append([path.stem, len(began), ", ".join(began), met])
    return table(["real daily volumes", "outages", "began", "target"], lines)


def events(seeds: list[int], folder: Path) -> str:
    world, scores, false = tool("event_world"), defaultdict(list), []
    for seed in seeds or [1, 2, 3]:
        rows, truth = world["make"](seed)
        scored = world["score"](detect(classified(rows, folder)).incidents, truth)
        false.append(sum(each["others"] for each in scored.values()))
        for name, score in scored.items():
            scores[name].append(score)
    lines = []
    for name, (most_hours, most_alerts) in EVENT_TARGETS.items():
        hours, alerts = (median(each[key] for each in scores[name]) for key in ("median_hours", "alerts"))
        found = median(each["found"] / each["due"] for each in scores[name])
        met = outcome(hours <= most_hours and alerts <= most_alerts and found >= FOUND_SHARE)
        lines.append([name, f"{hours:.1f}", most_hours, f"{found:.0%}", alerts, met])
    header = ["simulated event, median of the seeds", "hours", "at most", "found", "messages", "target"]
    met = outcome(median(false) <= MOST_FALSE_IN_A_WORLD)
    return f"{table(header, lines)}\n\nFalse incidents in each world: {false}, {met}."


def compare(name: str, seed: int, folder: Path) -> list[object]:
    world = tool("incident_world")
    rows, truth = world["make"](seed, world["World"](**OTHER_WORLDS.get(name, {})))
    ours = world["score"](detect(saved(rows, folder)).incidents, truth)
    theirs = world["score"](list(ooni_detector.alerts(rows)), truth)
    met = (
        ours["found"] >= LEAST_FOUND
        and ours["false"] <= MOST_FALSE
        and ours["repeats"] <= MOST_REPEATED
        and ours["median_delay_hours"] <= DELAY_RATIO * theirs["median_delay_hours"]
    )
    pairs = [f"{ours[key]} / {theirs[key]}" for key in ("found", "false", "repeats", "median_delay_hours")]
    return [name, seed, *pairs, "" if name in OTHER_WORLDS else outcome(met)]


def blocks(seeds: list[int], folder: Path) -> str:
    worlds = [*(("standard", seed) for seed in seeds or range(1, 9)), *((name, 6) for name in OTHER_WORLDS)]
    header = ["simulated world", "seed", "found of 24", "false", "repeated", "median delay, hours", "targets"]
    lines = [compare(name, seed, folder) for name, seed in worlds]
    return f"Each cell is blocksight / OONI's method.\n\n{table(header, lines)}"


def cost(_: list[int], folder: Path) -> str:
    world, lines, each_row = tool("incident_world"), [], []
    for days in (45, 90, 185):
        rows = world["make"](1, world["World"](days=days))[0]
        seconds, peak = detect(saved(rows, folder))[1:]
        lines.append([f"{len(rows):,}", f"{seconds:.1f}", f"{peak:.0f}"])
        each_row.append(seconds / len(rows))
    return (
        f"{table(['results', 'CPU seconds', 'peak MiB'], lines)}\n\nUnder {MOST_MIB} MiB: "
        f"{outcome(peak < MOST_MIB)}. Linear: {outcome(each_row[-1] <= MOST_GROWTH * each_row[0])}."
    )


SECTIONS = {section.__name__: section for section in (kenya, volumes, events, blocks, cost)}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.incidents", description=__doc__)
    parser.add_argument("--only", nargs="*", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--seeds", type=int, nargs="*", default=[], help="for events and blocks")
    arguments = parser.parse_args()
    print(f"{hardware_line()}.")
    with TemporaryDirectory() as folder:
        for name in arguments.only:
            print(f"\n{SECTIONS[name](arguments.seeds, Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
