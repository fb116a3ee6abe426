"""Runs the commands of docs/walk-through.md against a local copy of OONI's archive."""

import re
import shlex
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import feedparser
import httpx
import pandas
from typer.testing import CliRunner

from blocksight.cli.main import app
from blocksight.core.ports import free_ports
from support.bucket import local_bucket
from support.commands import BLOCKSIGHT
from support.labelled import measurement
from support.polling import wait_until
from support.spreadsheet import read_rows, save_as
from support.webhook import local_webhook

PAGE = Path(__file__).parents[2] / "docs" / "walk-through.md"
NETWORKS = {"AS64500": "Northern Telecom", "AS64501": "Mobile One", "AS64502": "Valley Cable"}
NOW = datetime.now(UTC)


def upload(bucket, hours_ago, news):
    times = [NOW - timedelta(hours=hours) for hours in hours_ago]
    rows = [
        measurement(
            outcome,
            site,
            country="IR",
            probe_asn=network,
            probe_network_name=name,
            software_name="ooniprobe-android",
            report_id=f"{time:%Y%m%dT%H%M%S}Z_webconnectivity_IR_{network}",
            measurement_uid=f"{time:%Y%m%d%H%M%S}.0_IR_{site}{network}",
            measurement_start_time=f"{time:%F %T}",
        )
        for time in times
        for network, name in NETWORKS.items()
        for site, outcome in {"news": news, "shop": "loads", "blog": "loads"}.items()
    ]
    bucket.put_hour(f"{max(times):%Y%m%d%H}", "IR", rows)


@contextmanager
def running(command, port):
    command = [str(port) if word == "8100" else word for word in command]
    quickly = ["--interval", "0.5", "--jobs", "1"]
    with subprocess.Popen([BLOCKSIGHT, *command, *quickly], stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


def run(command):
    done = CliRunner().invoke(app, command, catch_exceptions=False)
    assert done.exit_code == 0, done.output


def fill_in(sheet):
    rows = read_rows(sheet)
    for row in rows:
        row["censored"] = "Yes" if row["verdict"] == "blocked" else "No"
    save_as("german", rows, sheet, above="Checked on Monday\r\n")


def test_the_walk_through(tmp_path, monkeypatch):
    watch, *commands = map(shlex.split, re.findall(r"^blocksight (.+)$", PAGE.read_text(), re.MULTILINE))
    state, [port] = tmp_path / "iran", free_ports(1)
    monkeypatch.chdir(tmp_path)
    with local_bucket() as bucket, local_webhook() as hook, httpx.Client(trust_env=False) as client:
        monkeypatch.setenv("BLOCKSIGHT_S3_ENDPOINT", bucket.url)
        Path("urls.txt").write_text(hook.url)
        upload(bucket, range(2, 48), "loads")
        with running(watch, port):
            front = state / "index.html"
            wait_until(lambda: front.exists() and "no ongoing incident" in front.read_text(), "the past")
            upload(bucket, [1.7, 1.2, 0.7, 0.2], "denied")
            [alert] = wait_until(lambda: hook.messages, "the alert")
            link, incident = re.search(r"(http://\S+/incidents/(\S+)\.html)", alert["message"]).groups()
            for command in commands:
                run([incident if word == "ID" else word for word in command])
                if command[0] == "review":
                    fill_in(tmp_path / "sheet.csv")
            page = client.get(link).text
            [entry] = feedparser.parse(client.get(f"http://127.0.0.1:{port}/incidents.atom").content).entries

    assert alert["title"] == entry.title == "news.example is blocked in IR" and entry.link == link
    for text in (alert["message"], entry.summary, page):
        assert "12 of 12 measurements blocked" in text and all(name in text for name in NETWORKS.values())
    assert "Checked on three networks." in page and "data-counts" in page
    assert [row["site"] for row in read_rows(tmp_path / "findings.csv")] == ["news.example"]

    published = [state / name for name in ("index.html", "incidents.atom", "report.html")]
    everything = "".join(path.read_text() for path in [*published, *(state / "incidents").iterdir()])
    probes = set(pandas.read_parquet(state / "results").probe_key)
    assert probes and not any(private in everything for private in [*probes, "Tabriz"])
