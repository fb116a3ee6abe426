import gzip
import json
import os
import re
import resource
import shutil
import signal
import subprocess
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import httpx
import pandas
import pytest

import blocksight
from blocksight.analysis.desk.publish import Publisher
from blocksight.analysis.watch.destinations import parse_destinations
from blocksight.analysis.watch.inputs import ArchiveInput, FolderInput
from blocksight.analysis.watch.state import StateFolder
from blocksight.analysis.watch.watcher import Watcher, WatchOptions
from blocksight.bulk.archive.bucket import Bucket
from blocksight.bulk.local import LocalEngine
from blocksight.core.errors import InvalidInputError
from blocksight.core.ports import free_ports
from blocksight.core.selection import Selection
from support.bucket import local_bucket
from support.commands import BLOCKSIGHT, parse, run
from support.measurements import failed_fetch, handshake, measurement
from support.packing import json_lines
from support.polling import wait_until
from support.webhook import SECRET, local_webhook

START = datetime(2024, 5, 1, tzinfo=UTC)
RELEASED = Path(__file__).parents[2] / "released" / "b228453"
ATOM = {"": "http://www.w3.org/2005/Atom"}


def measured(
    hours,
    blocked=(),
    sites=("news.example", "shop.example"),
    start=START,
    networks=("AS1", "AS2"),
    minute=10,
    probe=0,
):
    rows = []
    for hour in hours:
        for network in networks:
            for site in sites:
                url, time = f"https://{site}/", f"{start + timedelta(hours=hour):%F %H}:{minute}:00"
                reset = {
                    "path": [failed_fetch(url, "connection_reset")],
                    "tls_handshakes": [handshake(site, "connection_reset")],
                }
                header = {
                    "measurement_start_time": time,
                    "probe_asn": network,
                    "report_id": f"{network}-{hour}-{minute}",
                    "test_start_time": time,
                    "software_version": f"{probe}.{hour % 4}",
                }
                rows.append(json.loads(measurement(url, header=header, **(reset if site in blocked else {}))))
    return rows


PAST, BLOCK, CLEAR = measured(range(12)), measured(range(12, 20), ["news.example"]), measured(range(20, 40))


@pytest.fixture(scope="module")
def engine():
    with closing(LocalEngine(None, None, "none", 1)) as engine:
        yield engine


class Rig:
    """A folder, a state and a webhook. Each `once` is a new start."""

    def __init__(self, folder, engine, hook):
        self.inbox, self.state, self.engine, self.hook = folder / "in", folder / "state", engine, hook
        self.inbox.mkdir()
        self.events = []

    def drop(self, name, rows):
        (self.inbox / f"{name}.jsonl").write_bytes(json_lines(rows))

    def once(self, urls=None, source=None, domain=None, **options):
        with StateFolder(self.state).own() as record:
            options = WatchOptions(
                destinations=parse_destinations(urls or [self.hook.url]),
                show=self.events.extend,
                publish=Publisher(record).publish,
                alerts=Selection.parse(domain=domain),
                **options,
            )
            follows = source(record) if source else FolderInput([self.inbox], Selection(), record, 0)
            return Watcher(record, follows, self.engine, options).once()

    def titles(self):
        return [message["title"] for message in self.hook.messages]

    def stored(self):
        return pandas.read_parquet(self.state / "results")


@pytest.fixture
def rig(tmp_path, engine):
    with local_webhook() as hook:
        yield Rig(tmp_path, engine, hook)


@contextmanager
def watching(rig, *arguments):
    command = [BLOCKSIGHT, "watch", rig.inbox, "--state", rig.state, "--interval", "0.1", *arguments]
    (temporary := rig.inbox.parent / "tmp").mkdir(exist_ok=True)
    variables = os.environ | {"BLOCKSIGHT_NOTIFY": rig.hook.url, "TMPDIR": str(temporary)}
    with ExitStack() as stack:
        out, log = (stack.enter_context((rig.inbox.parent / name).open("ab")) for name in ("out", "log"))
        process = stack.enter_context(subprocess.Popen(command, stdout=out, stderr=log, env=variables))
        stack.callback(process.kill)
        yield process


def test_a_block_is_told_once_through_a_dead_webhook_and_a_kill(rig):
    rig.drop("past", PAST)
    [port] = free_ports(1)

    def metric(name):
        try:
            text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        except httpx.TransportError:
            return 0
        return float(re.search(rf"^blocksight_watch_{re.escape(name)} (.+)", text, re.MULTILINE)[1])

    with watching(rig, "--metrics_port", str(port)):
        wait_until(lambda: metric("last_round_timestamp_seconds"), "the first round", interval=0.3)
        assert metric("newest_row_age_seconds") == pytest.approx(
            (datetime.now(UTC) - START).total_seconds(), abs=86_400
        )
        with pytest.raises(InvalidInputError, match="another watcher"):
            rig.once()
        rig.hook.status = 503
        rig.drop("block", BLOCK)
        wait_until(lambda: metric("undelivered_events"), "a failed delivery", interval=0.3)
        assert metric('failures_total{step="deliver"}') >= 1
    assert rig.titles() == []

    rig.hook.status = 200
    (rig.state / ".watch" / "scratch" / "left-by-the-kill").mkdir()
    with watching(rig, "--public_url", "https://desk.example/") as process:
        wait_until(rig.titles, "the alert")
        rig.drop("clear", CLEAR)
        wait_until(lambda: "no longer" in (rig.state / "incidents.atom").read_text(), "the end")
        process.terminate()
        assert process.wait() == 0
    assert not list(rig.state.rglob("scratch")) and not list((rig.inbox.parent / "tmp").iterdir())
    rig.drop("copy", BLOCK)
    assert rig.once()

    assert rig.titles() == ["news.example is blocked in XA", "news.example is no longer blocked in XA"]
    for part in (
        "since 2024-05-01 12:10 UTC",
        "AS1, AS2",
        "tls.reset",
        "16 of 16",
        f"https://desk.example/incidents/{blocksight.incidents(rig.state)[0].id}.html",
    ):
        assert part in rig.hook.messages[0]["message"]
    [incident] = blocksight.incidents(rig.state)
    printed = parse((rig.inbox.parent / "out").read_text())
    assert [(line["event"], line["id"]) for line in printed] == [
        ("began", incident.id),
        ("ended", incident.id),
    ]
    assert len(rig.stored()) == len(PAST + BLOCK + CLEAR)
    feed = ElementTree.parse(rig.state / "incidents.atom")
    assert [title.text for title in feed.findall("entry/title", ATOM)] == rig.titles()[::-1]
    assert "news.example" in (rig.state / "report.html").read_text()
    assert "it answered 503" in (rig.inbox.parent / "log").read_text()
    for path in rig.inbox.parent.rglob("*"):
        assert path.is_dir() or SECRET.encode() not in path.read_bytes()


def test_the_past_is_one_summary_and_many_blocks_are_one_wave(rig):
    sites = [f"site-{number}.example" for number in range(40)]
    rig.drop("past", measured(range(8), sites[:2], sites))
    assert rig.once()
    rig.drop("blocks", measured(range(8, 16), sites[:14], sites))
    assert rig.once()
    assert rig.titles() == [
        "Summary of the past: 2 incidents in XA (2 ongoing)",
        "A wave of blocks hit 12 sites in XA",
    ]
    assert all(site in rig.hook.messages[1]["message"] for site in sites[2:14])


def test_a_domain_narrows_the_alerts_and_text_stays_text(rig):
    networks = ["AS1", "<!channel> @everyone\n[x](y)\x1b"]
    rig.drop("all", measured(range(8), ["news.example", "shop.example"], networks=networks))
    assert rig.once(domain="shop.example")
    [message] = rig.hook.messages
    assert "shop.example" in message["message"] and "news.example" not in message["message"]
    assert "%3C%21channel%3E %40everyone" in message["message"]
    assert set(rig.stored().domain) == {"news.example", "shop.example"}
    assert len(ElementTree.parse(rig.state / "incidents.atom").findall("entry", ATOM)) == 1


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_is_still_being_written_loses_and_repeats_no_row(rig, pack):
    content = pack(json_lines(PAST))
    (rig.inbox / "junk.jsonl.gz").write_bytes(b"\x1f\x8b junk")
    for part in (content[: len(content) * 2 // 3 + 7], content):
        (rig.inbox / "growing.jsonl").write_bytes(part)
        assert rig.once()
    assert list(rig.stored().verdict) == ["ok"] * len(PAST)


def test_a_full_disk_loses_nothing(rig):
    rig.drop("past", PAST)
    assert rig.once()
    rig.drop("block", BLOCK)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        succeeded = rig.once()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not succeeded and rig.once()
    assert rig.titles() == ["news.example is blocked in XA"]
    assert len(rig.stored()) == len(PAST + BLOCK)


def test_late_and_expired_results_change_no_id_and_repeat_no_alert(rig):
    rig.drop("first", PAST + measured(range(24, 32), ["news.example"]))
    assert rig.once()
    rig.drop("late", BLOCK + measured(range(48, 50)))
    assert rig.once(retain_days=1)
    rig.drop("latest", BLOCK + measured(range(50, 66)))
    assert rig.once(retain_days=1)
    assert [path.name for path in (rig.state / "results").iterdir()] == ["2024-05-03.parquet"]
    existing, ended = rig.events
    assert blocksight.incidents(rig.state) == [ended.incident]
    assert "2024-05-01 12:10" in (rig.state / "incidents" / f"{ended.incident.id}.html").read_text()
    assert (ended.kind, ended.incident.id) == ("ended", existing.incident.id)
    assert [f"{each:%d %H}" for each in (ended.incident.began, ended.incident.ended)] == ["01 12", "03 00"]


def test_the_archive_is_followed_with_its_late_uploads_and_faults(rig):
    start = datetime.now(UTC).replace(hour=0) - timedelta(days=2)
    selection = Selection.parse("XA", since=start.date(), until=start.date() + timedelta(days=2))
    with local_bucket() as bucket, closing(Bucket(bucket.url)) as client:

        def put(hour, rows, part=0):
            return bucket.put_hour(f"{start + timedelta(hours=hour):%Y%m%d%H}", "XA", rows, part)

        def once():
            return rig.once(source=lambda state: ArchiveInput(client, selection, state))

        past = put(11, measured(range(12), start=start))
        # A tar that comes after its twin was read, as by an earlier release, is not fetched.
        stem = f"raw/{start + timedelta(hours=30):%Y%m%d/%H}/XA/webconnectivity/early"
        bucket.put(
            f"{stem}.jsonl.gz", gzip.compress(json_lines(measured([30], sites=["shop.example"], start=start)))
        )
        assert once() and rig.titles() == []
        bucket.put(f"{stem}.tar.gz", b"")
        late = put(19, measured(range(12, 20), ["news.example"], start=start), part=1)
        app = [row | {"test_name": "telegram"} for row in measured([19], start=start)]
        app_file = bucket.put_hour(f"{start + timedelta(hours=19):%Y%m%d%H}", "XA", app, test="telegram")
        bucket.faults[late] = ["400 Bad Request"]
        assert not once()
        assert once()
        assert [bucket.fetched[key] for key in (past, late)] == [1, 2] and bucket.fetched[app_file]
        assert not bucket.fetched[f"{stem}.tar.gz"]
    assert rig.titles() == ["news.example is blocked in XA"]


@pytest.mark.parametrize(("content", "cause"), [('{"format_version": 3}', "upgrade"), ("{", "is damaged")])
def test_a_state_that_cannot_be_read_is_left_alone(rig, content, cause):
    ledger = rig.state / ".watch" / "ledger.json"
    ledger.parent.mkdir(parents=True)
    ledger.write_text(content)
    with pytest.raises(InvalidInputError, match=cause):
        rig.once()
    assert ledger.read_text() == content


def test_a_wrong_url_is_refused_without_being_repeated(rig, tmp_path):
    (tmp_path / "urls").write_text(f"# ours\n{rig.hook.url}\n\nnosuch://{SECRET}\n")
    shown = "".join(
        run("watch", rig.inbox, "--state", rig.state, "--notify_file", tmp_path / "urls", status=2)
    )
    assert "URL 2" in shown and SECRET not in shown


@pytest.mark.parametrize(
    ("command", "status"), [(["watch", "--state", "x"], 2), (["triage", "--by", "x"], 1)]
)
def test_an_error_brings_no_control_character_to_the_terminal(command, status):
    _, shown = run(*command, "a\x1b[31m", "b", status=status)
    assert "a\\x1b[31m" in shown


def test_the_demo_tells_of_a_block_a_wave_and_an_outage(tmp_path):
    shown, errors = run("watch", "--demo", "--state", tmp_path)
    assert re.findall(r"says:\n\n    (.*)\.$", shown, re.MULTILINE) == [
        "Summary of the past: 1 incident in XA (1 ongoing)",
        "news.example is blocked in XA",
        "news.example is no longer blocked in XA",
        "A wave of blocks hit 4 sites in XA",
        "Measurements stopped arriving from 2 networks in XA",
    ]
    assert not errors and "explorer.ooni.org" not in shown


def test_late_rows_that_contradict_an_alert_bring_a_correction(rig):
    rig.drop("past", PAST)
    assert rig.once()
    rig.drop("block", measured(range(12, 17), ["news.example"]))
    assert rig.once()
    rig.drop("late", [row for n in range(8) for row in measured(range(12, 18), minute=20 + n, probe=n)])
    assert rig.once() and rig.once()
    assert rig.titles() == ["news.example is blocked in XA", "Correction: news.example seemed blocked in XA"]
    assert [incident.state for incident in blocksight.incidents(rig.state)] == ["withdrawn"]


def test_labels_withdraw_what_they_contradict(rig, tmp_path):
    rig.drop("all", PAST + BLOCK)
    assert rig.once()
    rows = [f"{row['report_id']},{row['input']},no\n" for row in BLOCK]
    (labels := tmp_path / "labels.csv").write_text("report_id,input,censored\n" + "".join(rows))
    (unrelated := tmp_path / "unrelated.csv").write_text(
        "report_id,input,censored\nx,https://x.example/,no\n"
    )
    assert rig.once(labels=[labels, unrelated])
    assert rig.titles()[1:] == ["Correction: news.example seemed blocked in XA"]


def test_triage_works_while_the_watcher_runs(rig):
    rig.drop("all", PAST + BLOCK)
    with watching(rig, "--interval", "600"):
        wait_until(rig.titles, "the summary")
        [incident] = blocksight.incidents(rig.state)
        shown, _ = run(
            "triage", rig.state, incident.id, "dismiss", "--note", "Hush\x1b[2J", "--by", "Ada Hush"
        )
        wait_until(lambda: len(rig.titles()) == 2, "the correction")
    assert "dismiss by Ada Hush (private)" in shown and "\x1b" not in shown
    assert rig.titles()[1] == "Correction: news.example seemed blocked in XA"
    assert [line["triage"] for line in parse(run("incidents", rig.state)[0])] == ["dismissed"]
    for path in rig.state.rglob("*"):
        assert path.is_dir() or ".watch" in path.parts or b"Hush" not in path.read_bytes()
    assert "Hush" not in str(rig.hook.messages)
    assert "no incident" in run("triage", rig.state, "nonesuch", "confirm", status=1)[1]


@pytest.mark.parametrize("crashed", [False, True])
def test_a_released_state_is_migrated_whole(rig, crashed):
    shutil.copytree(RELEASED / "state", rig.state)
    ledger = rig.state / ".watch" / "ledger.json"
    content = ledger.read_bytes()
    ids = list(json.loads(content)["incidents"])
    assert [each.id for each in blocksight.incidents(rig.state)] == ids and ledger.read_bytes() == content
    if crashed:  # After the record was in place, and before the ledger was replaced.
        with StateFolder(rig.state).own():
            ledger.write_bytes(content)
    assert rig.once() and rig.once()
    assert rig.titles() == ["news.example is blocked in XA"] and rig.events == []
    assert entry_ids(rig.state) == entry_ids(RELEASED / "state")
    shutil.copy(RELEASED / "later.jsonl.gz", rig.inbox)
    assert rig.once()
    assert rig.titles()[1:] == ["news.example is no longer blocked in XA"]
    found = blocksight.incidents(rig.state)
    assert [(each.id, each.state) for each in found] == list(zip(ids, ["ongoing", "ended"], strict=True))


def entry_ids(state):
    return [each.text for each in ElementTree.parse(state / "incidents.atom").findall("entry/id", ATOM)]


def test_no_row_stops_the_watcher_or_moves_expiry(rig):
    rig.drop("real", PAST + BLOCK)
    [odd] = measured([0], sites=["shop.example"], networks=["AS1"])
    ahead = [f"{START + timedelta(days=day):%F %T}" for day in range(100, 130)]
    odd_rows = [odd | {"measurement_start_time": time} for time in [*ahead, "9999-12-31 23:59:59"]]
    odd_rows.append(odd | {"measurement_start_time": "3/4/2026 6:43", "measurement_uid": "00000101"})
    rig.drop("odd", odd_rows)
    assert rig.once(retain_days=7) and rig.once(retain_days=7)
    assert (rig.stored().verdict == "blocked").sum() == 16
    assert [incident.state for incident in blocksight.incidents(rig.state)] == ["ongoing"]


def reporting(countries, hours_ago, days=10):
    """Busy countries whose measurements stop `hours_ago`."""
    start = datetime.now(UTC) - timedelta(days=days, hours=hours_ago)
    networks = [f"AS{number}" for number in range(1, 5)]
    rows = measured(range(days * 24), sites=["shop.example"], start=start, networks=networks)
    return [row | {"probe_cc": country} for country in countries for row in rows]


@pytest.mark.parametrize(
    ("countries", "hours_ago", "titles"),
    [
        (["XA"], 16, ["Summary of the past: 1 incident in XA (1 ongoing)"]),
        (["XA", "XB"], 16, ["No measurements arrive from anywhere"]),
        (["XA"], 1, []),
        (["XA", "XB"], 1000, []),
    ],
)
def test_current_data_goes_by_the_wall_clock_and_a_replay_does_not(rig, countries, hours_ago, titles):
    rig.drop("all", reporting(countries, hours_ago))
    assert rig.once() and rig.once()
    assert rig.titles() == titles


def test_other_countries_in_the_archive_tell_a_dark_country_from_a_fault(rig):
    now = datetime.now(UTC)
    selection = Selection.parse("XC", since=(now - timedelta(days=1)).date())
    with local_bucket() as bucket, closing(Bucket(bucket.url)) as client:
        for hours_ago, country, rows in (16, "XC", reporting(["XC"], 16)), (2, "XD", PAST[:1]):
            bucket.put_hour(f"{now - timedelta(hours=hours_ago):%Y%m%d%H}", country, rows)
            assert rig.once(source=lambda record: ArchiveInput(client, selection, record))
    assert rig.titles() == [
        "No measurements arrive from anywhere",
        "The silence everywhere is over",
        "Measurements stopped arriving from XC",
    ]
