"""The record keeps only outlines of past incidents in memory, and gives each out whole."""

from datetime import timedelta
from pathlib import Path

import msgspec

from blocksight.analysis.incidents import Incident
from blocksight.analysis.watch.record import new_record

STORED = Path(__file__).parents[2] / "released" / "b228453" / "incidents.jsonl"


def test_an_incident_that_is_over_stays_whole_and_is_left_out_of_later_rounds(tmp_path):
    ongoing, over = (msgspec.json.decode(line, type=Incident) for line in STORED.read_bytes().splitlines())
    end = over.detected_at + timedelta(days=1)
    over = msgspec.structs.replace(over, state="ended", ended=end, end_detected_at=end)
    with new_record(tmp_path, None) as record:
        record.put(ongoing)
        record.put(over)
        assert [len(each.by_network) for each in record.outlines()] == [1, 0]
        assert record.incidents() == record.incidents(since=end) == [ongoing, over]
        assert record.incident(over.id) == over
        assert record.incidents(since=end + timedelta(seconds=1)) == [ongoing]
