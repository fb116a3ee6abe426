import json
import math
from pathlib import Path

import pandas
import pytest

import blocksight
from blocksight.core.schema import FEATURE_NAMES
from blocksight_training.simulate import simulate
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support.commands import run

BLOCKED = json.loads(EXAMPLE_MEASUREMENT) | {"measurement_start_time": "2026-01-02 03:04:05"}


def test_a_document_can_be_a_dict_text_bytes_or_wrapped():
    text = json.dumps(BLOCKED)
    [result] = blocksight.classify(BLOCKED)
    assert isinstance(result, blocksight.Result) and result.verdict == "blocked"
    forms = [text, text.encode(), text.encode("utf-16"), bytearray(text.encode()), {"raw_measurement": text}]
    assert blocksight.classify(iter(forms)) == [result] * len(forms)
    assert [each.verdict for each in blocksight.classify([None, "nonsense", BLOCKED])] == [
        "error",
        "error",
        "blocked",
    ]
    assert blocksight.classify([]) == []


def test_a_path_is_not_taken_for_a_document():
    with pytest.raises(TypeError, match="classify_paths"):
        blocksight.classify(Path("rows.jsonl"))
    with pytest.raises(TypeError, match="classify_paths"):
        blocksight.explain(__file__)


def test_a_dataframe_of_measurements_is_read_by_row():
    rows = [json.loads(row.document) for row in simulate(20, seed=1)]
    assert blocksight.classify(pandas.DataFrame(rows)) == blocksight.classify(rows)


def test_damage_is_raised_after_the_last_result(tmp_path):
    (tmp_path / "row.json").write_text(json.dumps(BLOCKED))
    results = blocksight.classify_paths([tmp_path / "absent", str(tmp_path / "row.json")])
    assert next(results).verdict == "blocked"
    with pytest.raises(blocksight.DamagedFilesError, match="absent: No such file") as raised:
        next(results)
    assert [each.source for each in raised.value.damage] == [str(tmp_path / "absent")]


def test_a_dataframe_has_typed_columns_even_when_empty():
    frame = blocksight.to_dataframe(blocksight.classify([BLOCKED, {}]))
    assert frame.verdict.tolist() == ["blocked", "error"] and frame.probability.dtype == float
    assert frame.measurement_start_time.tolist() == [pandas.Timestamp("2026-01-02 03:04:05Z"), pandas.NaT]
    assert list(blocksight.to_dataframe([]).columns) == list(frame.columns)


def test_contributions_add_up_to_the_score():
    documents = [row.document for row in simulate(300, seed=1)]
    results = blocksight.classify(documents, history="none")
    by_model = [each for each, result in zip(documents, results, strict=True) if result.decided_by == "model"]
    assert len(by_model) >= 8
    for document in by_model[:8]:
        explanation = blocksight.explain(document)
        assert [explanation.result] == blocksight.classify(document)
        assert tuple(each.feature for each in explanation.contributions) == FEATURE_NAMES
        total = explanation.baseline_probability + sum(each.moved for each in explanation.contributions)
        assert math.isclose(total, explanation.result.probability, abs_tol=1e-6)


def test_the_command_shows_what_the_api_shows():
    shown, _ = run("classify", "-", "--explain", stdin=json.dumps(BLOCKED).encode() + b"\n{}\n")
    text = str(blocksight.explain(BLOCKED))
    assert all(word in text for word in (*FEATURE_NAMES, "203.0.113.7", "was reset", "control"))
    assert shown.split() == text.split() + str(blocksight.explain({})).split()
