"""What the record makes of the detector's findings and of people's decisions, and what is then said."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blocksight.analysis.incidents import Shortfall
from blocksight.analysis.watch.messages import compose, parse_public_url
from blocksight.analysis.watch.record import new_record, open_record
from blocksight.analysis.watch.recorded import is_selected
from blocksight.analysis.watch.triage import decide, undo
from blocksight.core.errors import InvalidInputError, NotFoundError
from blocksight.core.selection import Selection
from support.records import at, block, empty_record, find, part

IODA = "https://ioda.example/country/XA"
OUTAGE = block("*", kind="outage", shortfall=Shortfall(expected=90, seen=0, whole_country=True, link=IODA))


@pytest.fixture
def record(tmp_path):
    with empty_record(tmp_path) as record:
        status = record.status()
        status.public_url = "https://desk.example"
        record.set_fact("status", status)
        yield record


def alerts(record):
    events = record.events_where("stage = 'due' ORDER BY number")
    record.mark(events, "stage = 'done'")
    return list(compose(events, record))


def told(record, *incidents, **options):
    find(record, *incidents, **options)
    return [alert.title for alert in alerts(record)]


def test_late_rows_move_the_dates_but_not_the_id(record):
    first = block(first=30, last=32)
    assert told(record, first) == ["news.example is blocked in XA"]
    assert told(record, block(first=2, last=33)) == []
    [incident] = record.incidents()
    assert (incident.id, incident.detected_at, incident.began) == (first.id, first.detected_at, at(2))
    assert record.events()[0].incident == incident


def test_a_contradicted_incident_is_withdrawn_once_and_can_return(record):
    told(record, block())
    assert told(record) == ["Correction: news.example seemed blocked in XA"]
    assert told(record) == [] and record.incident(block().id).state == "withdrawn"
    assert told(record, block(last=20)) == ["Reopened: news.example is blocked in XA"]
    assert len(record.incidents()) == 1


def test_a_withdrawn_incident_hides_no_later_block(record):
    told(record, block())
    told(record)
    assert told(record, block(first=100, last=103)) == ["news.example is blocked in XA"]
    assert [each.state for each in record.incidents()] == ["withdrawn", "ongoing"]


@pytest.mark.parametrize("scope", [{"since": at(50)}, {"kept_from": at(50).date()}])
def test_what_was_not_judged_again_is_not_withdrawn(record, scope):
    told(record, block(ended=True))
    assert told(record, **scope) == []
    assert record.incident(block().id).state == "ended"


def test_an_incident_keeps_a_beginning_that_has_expired(record):
    told(record, block())
    assert told(record, block(first=72, last=80, began=None), kept_from=at(72).date()) == []
    [incident] = record.incidents()
    assert (incident.began, incident.evidence.last_blocked.time) == (at(10), at(80))


def test_incidents_that_late_rows_join_get_no_correction(record):
    told(record, block(ended=True), block(first=40, last=45))
    assert told(record, block(last=46)) == []


def wave(count, first=10, **fields):
    return [block(f"site-{number}.example", first, first + 2, wave="w1", **fields) for number in range(count)]


def test_a_wave_is_one_message_though_its_sites_come_in_many_rounds(record):
    find(record, *wave(16), hour=11)
    [alert] = alerts(record)
    assert alert.title == "A wave of blocks hit 16 sites in XA"
    for incident in wave(16):
        assert f"https://desk.example/incidents/{incident.id}.html" in alert.body
    assert alert.body.count("Carrier, Ltd. (AS1)") == 17
    for count in range(17, 31):
        assert told(record, *wave(count), hour=count) == []
    assert len(record.events()) == 30


def test_a_wave_that_began_small_gets_one_more_message_an_hour_later(record):
    assert told(record, block("site-0.example"), hour=11) == ["site-0.example is blocked in XA"]
    assert told(record, *wave(3), hour=11.2) == told(record, *wave(7), hour=11.5) == []
    assert told(record, *wave(7), hour=12) == ["A wave of blocks hit 7 sites in XA"]
    assert told(record, *wave(40), hour=20) == []


def test_a_wave_keeps_its_id_and_ends_in_one_message(record):
    told(record, *wave(4))
    renamed = [block(each.site, 9, 12, wave="w2") for each in wave(5)]
    assert told(record, *renamed) == []
    assert {each.wave for each in record.incidents()} == {"w1"}
    assert told(record, *wave(2, ended=True), *wave(5)[2:], hour=19) == []
    assert told(record, *wave(5, ended=True), hour=20) == ["5 sites of a wave are no longer blocked in XA"]


def test_an_outage_and_an_allow_list_are_not_buried_in_a_digest(record):
    allowlist = block("*", first=20, last=22, kind="allowlist", still_loads=["bank.example"])
    find(record, OUTAGE, allowlist, *(block(f"site-{number}.example") for number in range(4)))
    outage, allowed, digest = alerts(record)
    assert outage.title == "Measurements stopped arriving from XA"
    assert IODA in outage.body and "does not prove a shutdown" in outage.body
    assert "Still loads: bank.example" in allowed.body
    assert digest.title == "Digest: 4 incidents in XA (4 ongoing)"
    assert digest.body.count("https://desk.example/incidents/") == digest.body.count("(AS1)") == 4


def test_an_outage_concerns_every_site_and_network():
    narrow = Selection.parse(domain="other.example", asn=7)
    assert is_selected(OUTAGE, narrow) and not is_selected(block(), narrow)
    assert not is_selected(OUTAGE, Selection.parse(country="XB"))
    assert not is_selected(OUTAGE, Selection.parse(since="2024-05-02"))


def test_a_dismissal_sends_one_correction_and_covers_more_of_the_same(record):
    told(record, block())
    decide(record, block().id, "dismiss", by="Private Name", note="private note")
    decide(record, block().id, "dismiss", by="Ada", note="A test lab.", public=True)
    find(record, block(last=20))
    [alert] = alerts(record)
    assert alert.title.startswith("Correction") and "Note by Ada: A test lab." in alert.body
    assert "private" not in alert.body.lower()
    assert told(record, block(last=30, ended=True)) == told(record) == []


def test_a_dismissal_does_not_cover_a_later_block_on_other_networks(record):
    told(record, block())
    decide(record, block().id, "dismiss", by="Ada")
    told(record, block())
    spread = block(last=60, networks=["AS1", "AS2"], by_network=[part("AS1", 10, 60), part("AS2", 50, 60)])
    assert told(record, spread) == ["news.example is blocked in XA"]
    assert told(record, spread) == []
    assert sorted(each.triage for each in record.incidents()) == ["dismissed", "open"]


def test_decisions_are_undone_in_turn(record):
    told(record, block())
    name = block().id
    decide(record, name, "confirm", by="Ada")
    note = decide(record, name, "note", by="Ada", note="by mistake", public=True)
    decide(record, name, "dismiss", by="Ben")
    undo(record, name, by="Ada", number=note.number)
    assert record.incident(name).triage == "dismissed" and record.public_decisions(name) == []
    undo(record, name, by="Ada")
    assert record.incident(name).triage == "confirmed" and told(record, block()) == []
    undo(record, name, by="Ada")
    assert record.incident(name).triage == "open"
    with pytest.raises(InvalidInputError, match="no decision to undo"):
        undo(record, name, by="Ada")
    with pytest.raises(NotFoundError):
        decide(record, "nonesuch", "confirm", by="Ada")


def test_two_people_at_once_lose_no_decision(record):
    told(record, block())

    def write(name):
        with open_record(record.folder) as own:
            for number in range(10):
                decide(own, block().id, "dismiss", by=name, note=str(number))

    with ThreadPoolExecutor() as threads:
        list(threads.map(write, ["Ada", "Ben"]))
    assert len(record.decisions(block().id)) == 20
    assert len(told(record, block())) == 1


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text(), st.text(min_size=1).filter(str.strip))
def test_no_name_or_note_brings_a_control_character_or_a_mention(tmp_path_factory, site, note):
    with new_record(tmp_path_factory.getbasetemp(), None) as record:
        find(record, block(f"@{site}", networks=[f"<{site}"]))
        decide(record, record.incidents()[0].id, "note", by="Ada", note=note.replace("@", "a"), public=True)
        [alert] = alerts(record)
    assert alert.body.replace("\n", "").isprintable() and "@" not in alert.body


@pytest.mark.parametrize("url", ["desk.example", "javascript:x", "https://a:b@desk.example", "http://x/?a=b"])
def test_a_public_url_that_would_make_bad_links_is_refused(url):
    with pytest.raises(InvalidInputError, match="public_url"):
        parse_public_url(url)
