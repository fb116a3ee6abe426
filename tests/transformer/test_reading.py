import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from blocksight_transformer.examination import examine
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from blocksight_transformer.observation import Unreadable
from blocksight_transformer.reading import unwrapped

WEB = json.loads(EXAMPLE_MEASUREMENT) | {"measurement_uid": None}
ROWS = {
    "web": WEB,
    "app": {"test_name": "psiphon", "probe_cc": "IR", "test_keys": {"failure": None, "bootstrap_time": 3}},
    "other test": {"test_name": "ndt", "test_keys": {}},
    "misshapen": WEB | {"test_keys": 7},
    "pythons dialect": WEB | {"test_runtime": float("nan")},
}
WRAPPERS = {
    "upload": lambda row: {"format": "json", "content": row},
    "upload, content first": lambda row: {"content": row, "format": "json"},
    "upload with more keys": lambda row: {"nym": "x", "format": "json", "content": row},
    "api": lambda row: {"test_name": row["test_name"], "probe_asn": 1, "raw_measurement": json.dumps(row)},
}


def seen(document):
    return repr(examine(document))  # NaN features are equal as text.


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_wrapped_row_reads_as_the_bare_one(row, wrapper, encoding):
    wrapped = json.dumps(WRAPPERS[wrapper](ROWS[row]), indent=1).encode(encoding)
    assert seen(memoryview(wrapped)) == seen(json.dumps(ROWS[row]))


@pytest.mark.parametrize("row", ROWS)
def test_a_row_without_a_uid_takes_its_wrappers(row):
    wrapped = json.dumps(WRAPPERS["api"](ROWS[row]) | {"measurement_uid": "uid"})
    assert examine(wrapped).subject == replace(examine(json.dumps(ROWS[row])).subject, measurement_uid="uid")


def test_a_measurement_with_a_wrappers_keys_is_itself():
    assert seen(json.dumps({"format": "json", "content": {}} | WEB)) == seen(json.dumps(WEB))


def test_the_apis_short_answer_says_how_to_get_the_measurement():
    assert "full=true" in examine('{"test_name": "web_connectivity", "raw_measurement": ""}').cause


@pytest.mark.parametrize("wrap", [*WRAPPERS.values(), dict])
def test_other_readers_get_the_measurements_own_json(wrap):
    assert json.loads(unwrapped(json.dumps(wrap(WEB)).encode())) == WEB


KEYS = st.sampled_from(["format", "content", "raw_measurement", "measurement_uid", "test_name"])


@given(
    st.recursive(
        st.sampled_from(["json", "", "{", "{}", 1, None]), lambda inner: st.dictionaries(KEYS, inner)
    )
)
def test_no_odd_wrapper_is_our_fault(document):
    row = examine(json.dumps(document))
    assert not (isinstance(row, Unreadable) and "fault in blocksight" in row.cause)
