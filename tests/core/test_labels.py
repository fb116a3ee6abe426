import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blocksight.core.errors import InvalidInputError
from blocksight.core.labels import Candidate, match_labels, read_labels
from blocksight.core.result import Subject
from blocksight.core.tables.times import read_spans

HEADER = "report_id,input,measurement_start_time,censored"
TABLE = f"""{HEADER}
r1,https://a.example/,2024-02-01 14:05:09,yes
r1,https://b.example/,2024-02-01 14:05:10,no
r2,https://a.example/,2024-02-13 08:00:00,unclear
"""
ROWS = [
    Candidate(Subject("r1", "u0", "https://a.example/", "2024-02-01 14:05:09"), 0, "in/first.json"),
    Candidate(Subject("r1", "u1", "https://b.example/", "2024-02-01 14:05:10"), 1, "in/second.jsonl.gz"),
    Candidate(Subject("r2", "u2", "https://a.example/", "2024-02-13 08:00:00"), 2, "in/second.jsonl.gz"),
]
EXPECTED = {0: True, 1: False, 2: None}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "labels.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_labels(path)

    return read


def judge(labels, rows=ROWS):
    matches = match_labels(labels, rows)
    return {row: label.censored for row, label in matches.by_row.items()}, labels.warnings + matches.warnings


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        "sep=;\n" + TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", ", "),
        'Labels, "March\n\n' + TABLE + ",,,\n \n",
        TABLE.replace(HEADER, "Report ID,INPUT ,Measurement start time,Censored").replace("yes", "YES"),
        TABLE.replace("yes", "TRUE").replace(",no", ",0"),
        TABLE.replace("\n", ",\n"),
        TABLE + TABLE,
        TABLE.encode("utf-16"),
        TABLE.replace("\n", ",café\n").encode("cp1252"),
        "measurement_uid,label\nu0,blocked\nu1,down\nu2,unusable\n",
        "report_id,input,censored\nr1,https://a.example/,y\nr1,https://b.example/,n\nr2,https://a.example/,unclear",
    ],
)
def test_tables_as_spreadsheets_save_them_give_the_same_labels(read, content):
    assert judge(read(content)) == (EXPECTED, [])


@pytest.mark.parametrize(
    "time",
    [
        "2024-02-01T14:05:09Z",
        "2024-02-01T15:05:09+01:00",
        "2024-02-01 14:05:09.250 UTC",
        "2024/02/01 14:05:09",
        "01/02/2024 14:05",
        "2/1/24 2:05:09 PM",
        "01.02.2024",
        "1 Feb 2024 14:05:09",
        "45323.58691",
        "45323,586910",
        "45323",
    ],
)
def test_any_spelling_of_a_time_finds_its_row_and_not_the_next_days(read, time):
    next_day = Candidate(Subject("r1", "u9", "https://a.example/", "2024-02-02 14:05:09"), 9, "")
    labels = read(f'{HEADER}\nr1,https://a.example/,"{time}",yes')
    assert judge(labels, [next_day, ROWS[0]]) == ({1: True}, [])


def test_a_date_that_fits_two_rows_either_way_round_labels_neither(read):
    mirrored = Candidate(Subject("r1", "u9", "https://a.example/", "2024-01-02 14:05:09"), 9, "")
    judged, (warning,) = judge(read(TABLE.replace("2024-02-01 14:05:09", "01/02/2024")), [*ROWS, mirrored])
    assert judged == {1: False, 2: None}
    assert "several different measurements: line 2" in warning


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEADER, "holds no labels"),
        ("url,verdict\na,b", "no header row; it needs the columns 'censored'"),
        (TABLE.replace(",no", ",maybe"), "line 3: 'maybe' is not a label"),
        (TABLE.replace("2024-02-01 14:05:10", "05:10.0"), "line 3: '05:10.0' is not a date"),
        (TABLE.replace("14:05:10", "14:05:10 IST"), "line 3: .* is not a date"),
        (TABLE.replace("r1,https://b", 'r1,"https://b'), "line 3: a quotation mark"),
        (TABLE.replace("b.example/", "b.example/?a,b"), "line 3 has more cells"),
        (TABLE.replace(HEADER, HEADER + ",Censored"), "more than one column named 'censored'"),
        ("measurement_uid,label\n,ok", "line 2: the label names no measurement"),
        ("file,censored,layer\nfirst,yes,udp", "'udp' is not a layer"),
        ("measurement_uid;label;sampling_weight\nu0;ok;1,250", "write 1,2500 or 1250"),
        ("measurement_uid;label;sampling_weight\nu0;ok;25.000", "decimals or thousands"),
        ('// saved today\n{"labels": []}', "must start with {"),
        ("measurement_uid,label,sampling_weight\nu0,ok,-1", "sampling weight '-1'"),
        ('{"rows": []}', "not a label export"),
        ('{"labels": [{"label": "ok"}]}', "label 1 needs the fields"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InvalidInputError, match=f"labels.csv: .*{cause}"):
        read(content)


def test_oonis_export_keeps_weights_and_drops_what_is_superseded_or_unjudged(read):
    export = [
        {"measurement_uid": "u0", "label": "ok", "sampling_weight": 3, "superseded_by": "label-2"},
        {"measurement_uid": "u0", "label": "blocked", "sampling_weight": 2.5, "superseded_by": None},
        {"measurement_uid": "u1", "label": "unadjudicated", "sampling_weight": 40},
        {"measurement_uid": "u1", "label": "down", "sampling_weight": None},
        {"measurement_uid": "u2", "label": "unusable"},
    ]
    labels = read(json.dumps({"labels": export}))
    assert [label.weight for label in labels.labels] == [2.5, None, None]
    assert judge(labels) == (
        EXPECTED,
        [
            "Left out 1 superseded label.",
            "Left out 1 blank or unadjudicated label: label 3.",
            "Gave a weight of 1 to 1 label without a sampling weight: label 4.",
        ],
    )


@pytest.mark.parametrize(
    ("delimiter", "spelt", "weights"),
    [
        (",", ["1.250", "40"], [1.25, 40]),
        (",", ["25,000", "1,234.5"], [25_000, 1234.5]),
        (";", ["25.000", "1,5"], [25_000, 1.5]),
        (";", ["1,250", "1\xa0234,5"], [1.25, 1234.5]),
        (";", ["1.250", "2.5e-3"], [1.25, 0.0025]),
    ],
)
def test_a_files_other_weights_settle_which_mark_is_decimal(read, delimiter, spelt, weights):
    rows = [("file", "label", "sampling_weight"), *(("first", "ok", f'"{text}"') for text in spelt)]
    assert [label.weight for label in read("\n".join(map(delimiter.join, rows))).labels] == weights


def test_a_files_label_holds_for_each_of_its_rows(read):
    labels = read("scenario,censored,layer\nFirst,yes,dns\nsecond,no,none")
    assert judge(labels) == ({0: True, 1: False, 2: False}, [])
    assert [label.layer for label in labels.labels] == ["dns", ""]


def test_labels_that_match_nothing_or_conflict_are_reported(read):
    extra = "r9,https://a.example/,2024-02-01 14:05:09,no\nr1,https://b.example/,2024-02-01 14:05:10,yes"
    assert judge(read(TABLE + extra)) == (
        {0: True, 2: None},
        [
            "Left out 1 label matching no measurement: line 5.",
            "Left out 2 labels in conflict over one measurement: line 3, line 6.",
        ],
    )


def test_no_match_at_all_is_an_error_that_shows_a_key(read):
    with pytest.raises(InvalidInputError, match=r"no label matches any of the 3 .* 'elsewhere'"):
        judge(read("measurement_uid,label\nelsewhere,ok"))


def test_a_copy_of_a_row_counts_once_even_if_only_the_copy_has_the_uid(read):
    bare = ROWS[0]._replace(subject=Subject("r1", None, "https://a.example/", "2024-02-01 14:05:09"))
    assert judge(read("measurement_uid,label\nu0,blocked"), [bare, ROWS[0]]) == ({0: True}, [])
    assert judge(read(TABLE), [*ROWS, *ROWS]) == (EXPECTED, [])


def test_different_rows_that_share_a_key_need_a_label_each_or_a_finer_key(read):
    rows = [*ROWS, ROWS[0]._replace(identity=3, source="other.json")]
    assert judge(read(TABLE), rows)[0] == {1: False, 2: None}
    assert judge(read(TABLE + TABLE.splitlines()[1]), rows) == (EXPECTED | {3: True}, [])
    by_file = "file,report_id,input,censored\nfirst,r1,https://a.example/,yes\nother,r1,https://a.example/,no"
    assert judge(read(by_file), rows) == ({0: True, 3: False}, [])


@given(st.sampled_from(["", HEADER + "\n", '{"labels": [', "file;label;sampling_weight\nx;ok;"]), st.binary())
def test_any_bytes_give_labels_or_a_clear_error(read, start, rest):
    with suppress(InvalidInputError):
        assert read(start.encode() + rest).labels


@given(st.text("0123456789-/.:, TZ+JanPM", max_size=26) | st.datetimes().map(str))
def test_any_text_gives_times_or_a_clear_error(text):
    with suppress(InvalidInputError):
        assert all(span.start < span.end for span in read_spans(text))


def test_oonis_mechanisms_give_the_layers_and_its_confidence_is_kept(read):
    export = [
        {"mechanisms": ["tls.reset.sni", "dns.injection.bogon"], "label_confidence": "certain"},
        {"mechanisms": ["ip.unreachable"], "label_confidence": "uncertain"},
        {"mechanisms": ["quic.timeout"], "label_confidence": None},
    ]
    labels = read(json.dumps([{"measurement_uid": "u0", "label": "blocked", **each} for each in export]))
    assert [(each.layer, each.layers, each.confidence, each.uncertain) for each in labels.labels] == [
        ("dns", ("dns", "tls"), "certain", False),
        ("tcp", ("tcp",), "uncertain", True),
        ("", (), "", False),
    ]
    [label] = read("measurement_uid,label,mechanisms\nu0,blocked,\"['tcp.reset', 'http.error']\"").labels
    assert label.mechanisms == ("tcp.reset", "http.error")


def test_a_key_that_was_guarded_against_formulas_still_matches(read):
    row = Candidate(Subject("-r1", None, "=a.example", "2024-02-01 14:05:09"), 0, "")
    assert judge(read(f"{HEADER}\n'-r1,'=a.example,2024-02-01 14:05:09,yes"), [row]) == ({0: True}, [])
