import gzip
import io
import json
import random
import tracemalloc
import zipfile
import zlib
from functools import partial

import lz4.frame
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blocksight.core.files import Damage, Entry, json_rows, read_documents
from blocksight.core.files.unpack import unpack
from blocksight.core.json_text import repair
from support.packing import json_lines, postcan, tar

ROWS = [
    {
        "report_id": f"r{number}",
        "input": "https://bücher.example/",
        "body": 'a "}{" ]\\ \u2028\n' + noise.hex(),
    }
    for number, noise in enumerate(random.Random(seed).randbytes(400) for seed in range(12))
]
LINES = json_lines(ROWS)
PRETTY = json.dumps(ROWS, indent=2).encode()
LAYOUTS = {
    "lines": LINES,
    "no last newline": LINES.rstrip(),
    "crlf": LINES.replace(b"\n", b"\r\n"),
    "cr": LINES.replace(b"\n", b"\r"),
    "blank lines": b"\n \n" + LINES.replace(b"\n", b"\n\n"),
    "bom": b"\xef\xbb\xbf" + LINES,
    "joined files with a bom each": b"".join(b"\xef\xbb\xbf" + json_lines([row]) for row in ROWS),
    "utf-16": LINES.decode().encode("utf-16"),
    "utf-16 without a bom": PRETTY.decode().encode("utf-16-be"),
    "array": json.dumps(ROWS).encode(),
    "pretty array": PRETTY,
    "array with a row a line": b"[\n" + LINES.rstrip().replace(b"\n", b",\n") + b"\n]",
    "array with a comma after each row": b"[\n" + LINES.replace(b"\n", b",\r\n") + b"\n]",
    "array without commas": b"[\n" + LINES + b"]",
    "an array and then documents": (json.dumps(ROWS[:5]) + "".join(map(json.dumps, ROWS[5:]))).encode(),
    "documents with commas between": ",\n".join(json.dumps(row, indent=1) for row in ROWS).encode(),
    "joined documents with a bom each": "".join(
        "\ufeff" + json.dumps(row, indent=1) for row in ROWS
    ).encode(),
    "pretty documents": "\n".join(json.dumps(row, indent=1) for row in ROWS).encode(),
    "documents with nothing between": "".join(map(json.dumps, ROWS)).encode(),
    "postcan": postcan(ROWS),
    "joined postcans": postcan(ROWS[:5]) + postcan(ROWS[5:]),
    "old can": tar(
        {"a.json": json_lines(ROWS[:5]), "._a.json": b"\0\5", "b.yaml": b"---", "c": json_lines(ROWS[5:])}
    ),
}
PACKINGS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "lz4": lz4.frame.compress,
    "gzip in members": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]) + bytes(9),
    "gzip twice": lambda data: gzip.compress(gzip.compress(data)),
}


def split(items):
    items = list(items)
    rows = [json.loads(each.document) for each in items if isinstance(each, Entry)]
    rows = [row.get("content", row) if isinstance(row, dict) else row for row in rows]
    return rows, [str(each) for each in items if isinstance(each, Damage)]


def arriving(data):
    return list(unpack("pipe", io.BufferedReader(io.BytesIO(data)), required=True))


@pytest.fixture
def read(tmp_path):
    def read(data, name="misleading.txt.gz"):
        (tmp_path / name).write_bytes(data)
        return list(read_documents([tmp_path / name]))

    return read


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_form_gives_the_same_rows(read, layout, packing):
    assert split(read(PACKINGS[packing](LAYOUTS[layout]))) == (ROWS, [])


@given(st.sampled_from([name for name in LAYOUTS if "can" not in name]), st.integers(4, 700))
def test_where_a_read_ends_does_not_matter(layout, size):
    data = LAYOUTS[layout]
    whole = list(json_rows.split_documents(iter([data])))
    assert list(json_rows.split_documents(data[at : at + size] for at in range(0, len(data), size))) == whole
    assert len(whole) == len(ROWS)


@given(st.sampled_from(list(LAYOUTS)), st.sampled_from(list(PACKINGS)), st.data())
def test_no_corruption_raises(layout, packing, data):
    packed = bytearray(PACKINGS[packing](LAYOUTS[layout]))
    start = data.draw(st.integers(0, len(packed) - 1))
    packed[start : start + data.draw(st.integers(0, 50))] = data.draw(st.binary(max_size=20))
    items = arriving(packed)
    assert any(isinstance(item, Entry | Damage) for item in items)


@pytest.mark.parametrize(
    "layout", ["lines", "utf-16", "array", "pretty array", "pretty documents", "postcan"]
)
def test_a_cut_file_gives_the_rows_before_the_cut(read, layout):
    data = LAYOUTS[layout]
    cut = data.index("r7".encode("utf-16-le" if layout == "utf-16" else "utf-8"))
    rows, [damage] = split(read(data[:cut], "cut.json"))
    assert rows == ROWS[:7]
    assert "cut.json: " in damage and "cut short" in damage
    assert ("uid-7.post" if layout == "postcan" else "line ") in damage


def assert_all_but_the_last_read(rows, expected):
    assert rows == expected[: len(rows)]
    assert len(json_lines(expected[len(rows) + 1 :])) < 64 * 1024


@given(st.integers(2, len(gzip.compress(LINES * 20)) - 1))
def test_a_cut_gzip_loses_only_its_last_read(size):
    packed = gzip.compress(LINES * 20)[:size]
    whole = zlib.decompressobj(31).decompress(packed).count(b"}\n")
    rows, [damage] = split(arriving(packed))
    assert_all_but_the_last_read(rows, (ROWS * 20)[:whole])
    assert "cut short" in damage


def test_rows_before_a_corrupt_block_survive(read):
    packer = zlib.compressobj(wbits=31)
    good = packer.compress(LINES * 20) + packer.flush(zlib.Z_FULL_FLUSH)
    rows, [damage] = split(read(good + b"\xff" * 300))
    assert_all_but_the_last_read(rows, ROWS * 20)
    assert damage.endswith(f"after line {len(rows)}: the compressed data is corrupt")


@pytest.mark.parametrize("pack", [json_lines, postcan])
@pytest.mark.parametrize("compress", [gzip.compress, partial(lz4.frame.compress, content_checksum=True)])
def test_a_wrong_checksum_is_reported(read, pack, compress):
    rows, [damage] = split(read(compress(pack(ROWS * 20))[:-4] + b"oops"))
    assert_all_but_the_last_read(rows, ROWS * 20)
    assert "corrupt" in damage


@pytest.mark.parametrize("size", range(9_000, 90_000, 12_345))
def test_a_cut_lz4_loses_only_its_last_read(size):
    packed = lz4.frame.compress(json_lines(ROWS[:11] * 1000))[:size]
    whole = lz4.frame.LZ4FrameDecompressor().decompress(packed).count(b"}\n")
    rows, [damage] = split(arriving(packed))
    assert_all_but_the_last_read(rows, (ROWS[:11] * 1000)[:whole])
    assert "cut short" in damage


@pytest.mark.parametrize("rest", [b"", b"x" * 100, b"x" * 5000])
def test_a_tar_without_its_next_header_is_damaged(read, rest):
    data = postcan(ROWS)
    rows, [damage] = split(read(data[: data.index(b"var/incoming/uid-3")] + rest))
    assert rows == ROWS[:3] and "after member var/incoming/uid-2.post" in damage


def test_a_damaged_member_leaves_the_others_readable(read):
    rows, [damage] = split(read(tar({"a.json": LINES[:-9], "b.json": LINES})))
    assert rows == ROWS[:-1] + ROWS and "a.json: line 12" in damage


@pytest.mark.parametrize("junk", [b"{}", b"not json", b'{"cut": "ro', b"[1, 2]", b"null", b"{", b"\xff\x01"])
@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_bad_line_is_one_row(read, junk, position):
    lines = LINES.split(b"\n")[:2]
    lines.insert(position, junk)
    entries = read(b"\n".join(lines) + b"\n")
    assert [(each.document, each.place) for each in entries] == [
        (line, f"line {n}") for n, line in enumerate(lines, 1)
    ]


def test_lines_with_pythons_bare_nan_are_still_lines(read):
    line = json.dumps({"t": float("nan"), "t0": float("-inf")}).encode()
    *entries, damage = read(b"\n".join([line, b"junk", line, line[:-1]]))
    assert [each.document for each in entries] == [line, b"junk", line]
    assert (damage.place, damage.cause) == ("line 4", "the JSON is cut short")


def test_an_uncompressed_zip_is_not_half_read(read):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("rows.jsonl", LINES)
    [damage] = read(packed.getvalue())
    assert damage.cause == json_rows.NOT_JSON


def test_an_arrays_odd_elements_are_rows(read):
    assert split(read(b'[null, {}, 7, "a]", [1], {"a": 1}]')) == ([None, {}, 7, "a]", [1], {"a": 1}], [])


@pytest.mark.parametrize("layout", ["pretty array", "array with a row a line", "pretty documents"])
@pytest.mark.parametrize("fault", [b"oops", b'"unclosed', b"[["])
def test_broken_syntax_among_documents_ends_the_file_at_its_line(read, layout, fault):
    data = LAYOUTS[layout]
    *entries, damage = read(data.replace(b'"r3"', fault))
    assert split(entries) == (ROWS[:3], [])
    line = data[: data.index(b'"r3"')].count(b"\n") + 1
    assert damage.cause == "the JSON is corrupt" and damage.place in (f"line {line}", f"line {line + 1}")


def test_a_row_that_lost_its_brace_gives_no_fragment(read):
    rows, [damage] = split(read(b'[{"a": 1},\n"b": {"c": 2}},\n{"d": 3}]'))
    assert rows == [{"a": 1}] and "line 2" in damage


def test_a_corrupt_document_is_named_by_line(read):
    [damage] = read(b'{\n "a": 1,\n "b": oops\n}')
    assert damage.place == "line 3"


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_in_pythons_dialect_is_read(read, indent):
    rows = [{"t": float("nan"), "body": "NaN, \ud800 BYTE", "big": 2**80}] * 3000
    data = json.dumps(rows, indent=indent).encode().replace(b"BYTE", b"\xff")
    repaired = [json.loads(repair(entry.document)) for entry in read(data)]
    assert repaired == [{"t": None, "body": "NaN, \ufffd \ufffd", "big": 2**80}] * 3000


@pytest.mark.parametrize("rest", [b"oops", b"7", b'"text', b"tru", b"]"])
def test_text_after_the_last_document_is_damage(read, rest):
    rows, [damage] = split(read(PRETTY + b"\n" + rest))
    assert rows == ROWS and "line 63" in damage


@pytest.mark.parametrize("pack", [json_lines, postcan])
def test_a_row_past_the_limit_is_refused_and_the_next_is_read(read, monkeypatch, pack):
    for module in ("json_rows", "unpack"):
        monkeypatch.setattr(f"blocksight.core.files.{module}.MAX_ROW_BYTES", 1 << 20)
    entries = read(pack([ROWS[0], {"a": ["x" * 1000] * 2000}, ROWS[1]]))
    assert split(entries) == ([ROWS[0], {}, ROWS[1]], [])
    assert [each.refusal for each in entries] == [None, "The row is larger than 1 MiB.", None]


def test_a_long_first_line_is_handed_on_without_being_parsed(read, monkeypatch):
    monkeypatch.delattr(json_rows, "_DECODER")
    long = b'{"a": [' + b"{}," * 3_400_000 + b"{}]}"
    first, *rest = read(gzip.compress(long + b"\n" + LINES, 1))
    assert first.document == long and split(rest) == (ROWS, [])


@pytest.mark.parametrize(
    ("value", "cause"),
    [(b"[]," * 900_000, "more than 1,000 values"), (b'"' + b"x" * 2_000_000, "1 MiB")],
    ids=["values", "bytes"],
)
def test_a_row_past_the_limits_in_an_array_is_named_and_not_built(read, monkeypatch, value, cause):
    monkeypatch.setattr(json_rows, "_MAX_VALUES", 1000)
    monkeypatch.setattr(json_rows, "MAX_ROW_BYTES", 1 << 20)
    data = b'[{"b": 1},\n{"a": [' + value + b"]}]"
    tracemalloc.start()
    rows, [damage] = split(read(data))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rows == [{"b": 1}] and "line 2" in damage and cause in damage
    assert peak < 8_000_000


def test_a_tar_hands_on_its_uids(read):
    assert [each.measurement_uid for each in read(postcan(ROWS[:2]))] == ["uid-0", "uid-1"]


def test_a_folder_is_read_in_order_without_its_unrelated_files(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    files = {
        "c": json_lines(ROWS[8:]),
        "b/rows.dat": gzip.compress(json_lines(ROWS[4:8])),
        "a.json": json_lines(ROWS[:4]),
        "labels.csv": b"file,censored\na.json,no\n",
        "notes.ini": b"[tool]\nname = 1\n",
        "a.json.sha256": b"ab12  a.json\n",
        ".hidden.json": LINES,
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert split(read_documents([tmp_path])) == (ROWS, [])


def test_bad_files_are_named_and_the_rest_is_read(tmp_path):
    (tmp_path / "a.json").write_bytes(b"<html>502</html>")
    (tmp_path / "b.jsonl.gz").write_bytes(b"")
    (tmp_path / "c.jsonl").write_bytes(LINES)
    rows, damage = split(read_documents([tmp_path / "absent", tmp_path]))
    assert rows == ROWS
    assert [each.removeprefix(f"{tmp_path}/") for each in damage] == [
        "absent: No such file or directory",
        "a.json: this is neither JSON nor JSON in gzip, lz4 or tar",
        "b.jsonl.gz: the file is empty",
    ]


class TestTwins:
    @pytest.fixture
    def read_pair(self, tmp_path):
        def read_pair(can, lines):
            (tmp_path / "2026010100_IR_webconnectivity.n0.0.tar.gz").write_bytes(can)
            (tmp_path / "2026010100_IR_webconnectivity.n0.0.jsonl.gz").write_bytes(gzip.compress(lines))
            return list(read_documents([tmp_path]))

        return read_pair

    def test_count_once_and_keep_their_own_repeats_and_uids(self, read_pair):
        rows = [*ROWS, ROWS[0], {}]
        entries = read_pair(gzip.compress(postcan(rows)), json_lines(rows))
        assert split(entries) == (rows, []) and entries[0].measurement_uid == "uid-0"

    def test_in_name_only_lose_nothing(self, read_pair):
        assert split(read_pair(postcan(ROWS[:5]), json_lines(ROWS[5:]))) == (ROWS, [])

    def test_complete_a_cut_tar(self, read_pair):
        rows, damage = split(read_pair(postcan(ROWS)[:7000], LINES))
        assert rows == ROWS and len(damage) == 1
