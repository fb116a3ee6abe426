import json
import math
import tracemalloc

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blocksight.core.json_text import blocks, repair, shorten

AWKWARD = ["NaN", "-Infinity", '"', "\\", ",", "\ud83d", "\ude00", "\\ud800", "😀", "é", "a"]
strings = st.lists(st.sampled_from(AWKWARD), max_size=6).map("".join)
values = st.recursive(strings | st.floats(), lambda inner: st.lists(inner, max_size=4), max_leaves=12)


def strict(value):
    if isinstance(value, list):
        return [strict(item) for item in value]
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value if math.isfinite(value) else None


@settings(derandomize=True, deadline=None, max_examples=300)
@given(values, st.integers(0, 80))
def test_whatever_python_writes_is_read_wherever_a_block_ends(value, before_the_end):
    text = b" " * (65536 - before_the_end) + json.dumps(value).encode()
    assert msgspec.json.decode(repair(text)) == strict(value)


def test_a_bom_and_stray_bytes_go():
    assert repair(memoryview(b'\xef\xbb\xbf["a\xff\xfe", "\xc3\xa9"]')) == '["a\ufffd\ufffd", "é"]'.encode()


def test_infinity_can_keep_its_sign():
    assert repair(b"[NaN, Infinity, -Infinity]", infinity=b"1e99") == b"[null, 1e99, -1e99]"


def test_a_string_stays_text_over_many_blocks():
    text = json.dumps(["NaN," * 50_000, math.nan]).encode()
    assert msgspec.json.decode(repair(text)) == ["NaN," * 50_000, None]


@pytest.mark.parametrize("unit", [b'"a",NaN,', b"\\ud800", b'"', b"\\\\a"])
def test_memory_is_little_more_than_the_result(unit):
    text = b"NaN," + unit * (4_000_000 // len(unit))
    tracemalloc.start()
    repair(text)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * len(text) + 8_000_000


@pytest.mark.parametrize("unit", [b"\xff", b"\\\\", b" "])
def test_a_large_text_hardly_grows_and_is_never_one_block(unit):
    text = b'"a' + unit * 12_000_000 + b'"'
    assert len(repair(text)) < len(text) + 5_000_000
    assert max(map(len, blocks(text))) < 70_000


@settings(derandomize=True, deadline=None)
@given(strings.filter(bool), st.booleans())
def test_a_shortened_text_is_json_with_the_start_of_each_long_string(unit, escaped):
    long = strict(unit) * (200_000 // len(unit))
    text = json.dumps(["a  b", long, ""], ensure_ascii=escaped, indent=100).encode()
    first, cut, last = json.loads(shorten(text, 65536, 70_000))
    assert (first, last) == ("a  b", "") and cut and long.startswith(cut)
    assert shorten(text, 65536, 60_000) == b""
