"""The sheet: what it lists, and what its labels change."""

import pytest

import blocksight
from blocksight.core.errors import InvalidInputError
from support.results import result, save
from support.spreadsheet import read_rows, save_as


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    rows = [
        result(
            "new.example", "blocked" if day > 10 else "ok", day, network, mechanism="dns.bogon" * (day > 10)
        )
        for day in range(1, 16)
        for network in ("AS1", "AS2", "AS3") * 2
    ]
    rows += [result("once.example", "blocked", 13, reason="=1+1"), result("fine.example", "ok")]
    return save(tmp_path_factory.mktemp("results") / "results.jsonl", rows)


@pytest.fixture(scope="module")
def sheet(results):
    blocksight.review(results, results.with_name("sheet.csv"))
    return read_rows(results.with_name("sheet.csv"))


def test_the_sheet_lists_blocked_rows_and_those_that_fix_dates(sheet):
    assert [row["role"] for row in sheet] == ["last clean", "first blocked", *["blocked"] * 30]
    assert all(row["censored"] == "" and row["report_id"] in row["explorer_url"] for row in sheet)
    assert (sheet[-1]["site"], sheet[-1]["evidence"], sheet[-1]["reason"]) == (
        "once.example",
        "single",
        "'=1+1",
    )


def test_a_sample_keeps_the_dates_and_covers_the_networks(results, tmp_path):
    assert blocksight.review(results, tmp_path / "sheet.csv", evidence="repeated", per_site=6) == 6
    rows = read_rows(tmp_path / "sheet.csv")
    assert [row["role"] for row in rows[:2]] == ["last clean", "first blocked"]
    assert {row["network"] for row in rows} == {"AS1", "AS2", "AS3"}


def test_labels_overrule_verdicts_and_the_later_file_wins(results, sheet, tmp_path):
    first = save_as("us", [row | {"censored": "No"} for row in sheet], tmp_path / "first.csv")
    data = blocksight.report(results, labels=first)
    assert data["findings"] == data["incidents"] == []
    assert data["provenance"]["corrections"] == f"32 labels from {first} changed 31 verdicts"

    rows = [sheet[0] | {"censored": "yes"}, sheet[-1] | {"censored": "unclear"}]
    data = blocksight.report(results, labels=[first, save_as("german", rows, tmp_path / "second.csv")])
    [finding] = data["findings"]
    assert (finding["mechanisms"], data["overview"]["counts"]["unknown"]) == ({"labelled": 1}, 1)
    assert finding["reasons"][0]["text"].startswith("A label says blocked. The classifier said ok")


def test_work_on_a_sheet_is_neither_lost_nor_asked_for_again(results, sheet, tmp_path):
    filled = save_as("german", [sheet[-1] | {"censored": "yes"}], tmp_path / "filled.csv")
    with pytest.raises(InvalidInputError, match="already holds labels"):
        blocksight.review(results, filled)
    assert blocksight.review(results, tmp_path / "rest.csv", labels=filled) == len(sheet) - 1
