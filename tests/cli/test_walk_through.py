"""Runs the commands of docs/walk-through.md against a local copy of OONI's archive."""

import json
import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from blocksight.cli.main import app
from support.bucket import local_bucket
from support.commands import parse, run
from support.labelled import measurement
from support.spreadsheet import read_rows, save_as

PAGE = Path(__file__).parents[2] / "docs" / "walk-through.md"
# The page's size would take a minute.
SMALL_MODEL = ["--simulated", "600", "--trees", "5"]


def measurements_of(day):
    """The news site is blocked from the 8th. The shop seems so on three days, and the checker will say no."""
    outcomes = {
        "news": "denied" if day >= 8 else "loads",
        "shop": "reset" if day > 9 else "loads",
        "blog": "loads",
    }
    return [
        measurement(
            outcome,
            site,
            country="IR",
            probe_asn=f"AS{64500 + hour % 3}",
            report_id=f"202501{day:02}T{hour:02}0000Z_webconnectivity_IR",
            measurement_uid=f"202501{day:02}{hour:02}_{site}",
            measurement_start_time=f"2025-01-{day:02} {hour:02}:15:30",
        )
        for hour in range(0, 24, 4)
        for site, outcome in outcomes.items()
    ]


def fill_in(sheet):
    rows = read_rows(sheet)
    for row in rows:
        row["censored"] = "Yes" if (row["site"], row["verdict"]) == ("news.example", "blocked") else "No"
    save_as("german", rows, sheet, above="Checked on Monday\r\n")


def output_of(command):
    """In this process, which is quicker, unless the command starts processes of its own."""
    if command[0] == "classify":
        return run(*command, "--jobs", 1)[0]
    extra = {"train": SMALL_MODEL, "evaluate": ["--json"]}.get(command[0], [])
    done = CliRunner().invoke(app, [*command, *extra], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_walk_through(tmp_path, monkeypatch):
    commands = [
        shlex.split(line) for line in re.findall(r"^blocksight (.+)$", PAGE.read_text(), re.MULTILINE)
    ]
    shown = []
    with local_bucket() as bucket:
        for day in range(1, 13):
            bucket.put_hour(f"202501{day:02}23", "IR", measurements_of(day))
        monkeypatch.setenv("BLOCKSIGHT_S3_ENDPOINT", bucket.url)
        monkeypatch.setenv("COLUMNS", "200")
        monkeypatch.chdir(tmp_path)
        for command in commands:
            shown.append(output_of(command))
            if command[0] == "review":
                fill_in(tmp_path / "sheet.csv")

    _, listed, compared, by_network, _, explained, corrected, incidents, evaluated, _ = shown
    assert "2 repeated" in listed and "2 newly blocked" in compared
    assert "dns.nxdomain" in by_network and "news.example" in explained
    assert "changed 18 verdicts" in corrected
    assert [(row["site"], row["began"]) for row in read_rows(tmp_path / "findings.csv")] == [
        ("news.example", "2025-01-08 00:15:30")
    ]
    assert [each["site"] for each in parse(incidents)] == ["news.example"]
    assert "OONI's archive for IR" in (tmp_path / "report.md").read_text()
    assert json.loads(evaluated)["warnings"] == []
    assert all((tmp_path / name).stat().st_size for name in ("report.html", "report.json", "own.onnx"))
