from datetime import UTC, datetime, timedelta
from uuid import NAMESPACE_URL, uuid5

import feedparser
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from blocksight.analysis.desk import pages
from blocksight.analysis.desk.chart import charts
from blocksight.analysis.desk.publish import Publisher
from blocksight.analysis.incidents import Hour
from blocksight.analysis.watch import triage
from support.incidents import HOUR, NOW, allowlist, announce, block, detail_of, outage, set_status

NEWS, SHOP = block("news.example", 500), block("shop.example")
PAGE = f"incidents/{NEWS.id}.html"


def published(record):
    paths = (path for path in record.folder.rglob("*") if path.is_file() and ".watch" not in path.parts)
    return {path.relative_to(record.folder).as_posix(): path for path in paths}


def written_by(publish, record):
    def stamps():
        return {
            (name, path.stat().st_ino, path.stat().st_mtime_ns) for name, path in published(record).items()
        }

    before = stamps()
    publish()
    return {name for name, *_ in stamps() - before}


def read_feed(record, base="https://mirror.example/iran/incidents.atom"):
    headers = {"content-location": base, "content-type": "application/atom+xml"}
    feed = feedparser.parse((record.folder / "incidents.atom").read_bytes(), response_headers=headers)
    assert feed.version == "atom10" and not feed.bozo
    return feed


def test_only_what_changed_is_written(record, publish):
    assert written_by(publish, record) == {"index.html", "incidents.atom"}
    announce(record, NEWS, SHOP)
    assert len(written_by(publish, record)) == 4
    for seconds, written in [(3600, {"index.html"}), (3605, set()), (3635, {"index.html"})]:
        set_status(record, last_round=NOW + timedelta(seconds=seconds))
        assert written_by(publish, record) == written

    triage.decide(record, NEWS.id, "confirm", by="Sara")
    assert written_by(Publisher(record).publish, record) == {"index.html", "incidents.atom", PAGE}
    assert written_by(publish, record) == {"index.html"}
    assert 'data-triage="confirmed"' in (record.folder / "index.html").read_text()

    set_status(record, demo=True)
    assert len(written_by(publish, record)) == 4


def test_a_new_start_restores_lost_files_and_clears_half_written_ones(record, publish):
    announce(record, NEWS, SHOP)
    publish()
    whole = published(record)
    whole[PAGE].rename(whole[PAGE].with_name(f".{NEWS.id}.html.0a.part"))
    whole["incidents.atom"].unlink()
    Publisher(record).publish()
    assert published(record) == whole


def test_private_notes_and_names_reach_no_file(record, publish):
    announce(record, NEWS)
    for action in ("note", "confirm", "reopen", "dismiss"):
        triage.decide(record, NEWS.id, action, by="Hidden name", note="Hidden note")
    record.add_event("dismissed", NEWS)
    triage.decide(record, NEWS.id, "note", by="Omid", note="For all\x1b\x00", public=True)
    triage.decide(record, NEWS.id, "note", by="Hidden again", note="Hidden by undoing", public=True)
    publish()
    triage.undo(record, NEWS.id, by="Hidden undoer")
    publish()
    texts = {name: path.read_text() for name, path in published(record).items()}
    assert [name for name, text in texts.items() if "Hidden" in text] == []
    assert "Omid" in texts[PAGE] and "For all" in texts[PAGE]
    assert "orrection" in read_feed(record).entries[0].title


def test_feed_entries_are_dated_by_publication_link_to_the_page_and_name_the_networks(record, publish):
    started = datetime.now(UTC)
    announce(record, SHOP, outage(), allowlist(), NEWS)
    publish()
    entry, *others = read_feed(record).entries
    assert entry.title == "news.example is blocked in IR"
    assert started <= datetime.fromisoformat(entry.published) == datetime.fromisoformat(entry.updated)
    assert entry.link == f"https://mirror.example/iran/{PAGE}"
    assert all("Northern Telecom (AS1), Mobile One (AS2)" in each.summary for each in [entry, *others])
    # As the first release made it, so that no reader shows an old entry as new.
    assert entry.id == uuid5(uuid5(NAMESPACE_URL, record.status().salt), f"{NEWS.id} began").urn

    set_status(record, public_url="https://desk.example/a")
    record.add_event("silence", None, NOW)
    publish()
    silence, again, *_ = read_feed(record).entries
    assert (again.id, again.updated, again.link) == (
        entry.id,
        entry.updated,
        f"https://desk.example/a/{PAGE}",
    )
    assert silence.link == "https://desk.example/a/index.html"


def test_only_oonis_measurements_are_credited_to_it(record, publish):
    announce(record, block("news.example", 500, link=None))
    publish()
    assert "CC BY" not in (record.folder / PAGE).read_text()


def test_a_long_incident_shows_its_beginning_by_the_hour():
    close, whole = charts(NEWS, detail_of(NEWS).hours)
    assert (close.hours, close.strips[0].span[0], whole.hours) == (1, 48, 3)
    assert [bool(strip.span) for strip in whole.strips] == [True, True, False]


def test_an_outages_chart_reaches_into_the_silence():
    dark = replace(outage(), networks=["AS1", "AS2", "AS3"])
    [chart] = charts(dark, detail_of(dark).hours)
    assert [strip.counts[-8:] for strip in chart.strips] == [[[2]] + [[0]] * 7] * 3


@given(
    st.lists(
        st.tuples(st.integers(-100_000, 100) | st.integers(-600, 0), st.integers(1, 30), st.integers(0, 9)),
        min_size=1,
        max_size=60,
    )
)
def test_a_chart_loses_no_measurement_and_stays_small(cells):
    hours = [Hour(NOW + hour * HOUR, f"AS{network}", count, 1, 2, 1) for hour, network, count in cells]
    whole = charts(NEWS, hours)[-1]
    assert sum(column[0] for strip in whole.strips for column in strip.counts) == sum(
        each[2] for each in cells
    )
    assert whole.columns <= 242 and len(whole.strips) <= 12 and 1 <= len(whole.ticks) <= 5


def test_the_front_page_leaves_out_the_oldest_of_the_past_and_nothing_ongoing(record, publish, monkeypatch):
    monkeypatch.setattr(pages, "_MOST_PAST_ROWS", 1)
    announce(
        record, NEWS, SHOP, block("recent.example", 9, until=2), older := block("older.example", 9, until=5)
    )
    publish()
    front = (record.folder / "index.html").read_text()
    assert all(
        site in front for site in ("news.example", "shop.example", "recent.example", "1 older incident")
    )
    assert older.id not in front and f"incidents/{older.id}.html" in published(record)
