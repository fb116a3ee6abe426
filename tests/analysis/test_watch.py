import gzip
import json
import os
import re
import resource
import signal
import subprocess
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import httpx
import pandas
import pytest

import blocksight
from blocksight.analysis.watch.inputs import ArchiveInput, FolderInput
from blocksight.analysis.watch.notify import Destination
from blocksight.analysis.watch.state import open_state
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
ATOM = {"": "http://www.w3.org/2005/Atom"}


def measured(hours, blocked=(), sites=("news.example", "shop.example"), start=START, networks=("AS1", "AS2")):
    rows = []
    for hour in hours:
        for network in networks:
            for site in sites:
                url, time = f"https://{site}/", f"{start + timedelta(hours=hour):%F %H}:10:00"
                reset = {
                    "path": [failed_fetch(url, "connection_reset")],
                    "tls_handshakes": [handshake(site, "connection_reset")],
                }
                header = {
                    "measurement_start_time": time,
                    "probe_asn": network,
                    "report_id": f"{network}-{hour}",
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
        with open_state(self.state) as state:
            options = WatchOptions(
                destinations=[Destination(1, url) for url in urls or [self.hook.url]],
                show=self.events.extend,
                alerts=Selection.parse(domain=domain),
                **options,
            )
            follows = source(state) if source else FolderInput([self.inbox], Selection(), state, 0)
            return Watcher(state, follows, self.engine, options).round()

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
    with ExitStack() as stack:
        out, log = (stack.enter_context((rig.inbox.parent / name).open("ab")) for name in ("out", "log"))
        process = stack.enter_context(
            subprocess.Popen(
                command, stdout=out, stderr=log, env=os.environ | {"BLOCKSIGHT_NOTIFY": rig.hook.url}
            )
        )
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
    with watching(rig) as process:
        wait_until(rig.titles, "the alert")
        rig.drop("clear", CLEAR)
        wait_until(lambda: "no longer" in (rig.state / "incidents.atom").read_text(), "the end")
        process.terminate()
        assert process.wait() == 0
    rig.drop("copy", BLOCK)
    assert rig.once()

    assert rig.titles() == ["news.example is blocked in XA", "news.example is no longer blocked in XA"]
    for part in (
        "since 2024-05-01 12:10 UTC",
        "AS1, AS2",
        "tls.reset",
        "16 of 16",
        "explorer.ooni.org/measurement/",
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


def test_the_past_is_one_summary_and_many_blocks_are_one_digest(rig):
    sites = [f"site-{number}.example" for number in range(40)]
    rig.drop("past", measured(range(8), sites[:2], sites))
    assert rig.once()
    rig.drop("blocks", measured(range(8, 16), sites[:14], sites))
    assert rig.once()
    assert rig.titles() == [
        "Summary of the past: 2 incidents in XA (2 ongoing)",
        "Digest: 12 incidents in XA (12 ongoing)",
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


def test_one_dead_destination_neither_loses_nor_repeats_a_message(rig):
    rig.drop("block", BLOCK)
    with local_webhook() as other:
        other.status = 500
        assert not rig.once([other.url, rig.hook.url])
        other.status = 200
        assert rig.once([other.url, rig.hook.url])
    assert len(other.messages) == len(rig.hook.messages) == 1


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
    assert (ended.kind, ended.incident.id) == ("ended", existing.incident.id)
    assert [f"{each:%d %H}" for each in (ended.incident.began, ended.incident.ended)] == ["01 12", "03 00"]


def test_the_archive_is_followed_with_its_late_uploads_and_faults(rig):
    start = datetime.now(UTC).replace(hour=0) - timedelta(days=2)
    selection = Selection.parse("XA", since=start.date())
    with local_bucket() as bucket, closing(Bucket(bucket.url)) as client:

        def put(hour, rows, part=0):
            return bucket.put_hour(f"{start + timedelta(hours=hour):%Y%m%d%H}", "XA", rows, part)

        def once():
            return rig.once(source=lambda state: ArchiveInput(client, selection, state.ledger))

        past = put(11, measured(range(12), start=start))
        put(30, measured([30], sites=["shop.example"], start=start))
        assert once() and rig.titles() == []
        late = put(19, measured(range(12, 20), ["news.example"], start=start), part=1)
        bucket.faults[late] = ["400 Bad Request"]
        assert not once()
        assert once()
        assert (bucket.fetched[past], bucket.fetched[late]) == (1, 2)
    assert rig.titles() == ["news.example is blocked in XA"]


@pytest.mark.parametrize(("content", "cause"), [('{"format_version": 2}', "upgrade"), ("{", "is damaged")])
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


def test_the_demo_tells_of_a_block_and_its_end(tmp_path):
    shown, errors = run("watch", "--demo", "--state", tmp_path)
    told = re.findall(r"^    (Summary.*|.* blocked in XA)\.$", shown, re.MULTILINE)
    assert told == [
        "Summary of the past: 1 incident in XA (1 ongoing)",
        "news.example is blocked in XA",
        "news.example is no longer blocked in XA",
    ]
    assert not errors and json.loads((tmp_path / ".watch" / "ledger.json").read_text())["format_version"] == 1
