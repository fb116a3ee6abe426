"""Filters, groups, comparisons and formats, on one country with known blocks."""

import json
from pathlib import Path

import pytest

import blocksight
from blocksight.core.errors import InvalidInputError
from support.commands import run
from support.results import result, save
from support.spreadsheet import read_rows

RELEASED = Path(__file__).parents[1] / "released"
NETWORKS = ("AS1", "AS2", "AS3")
BLOCKS = {
    "new.example": lambda day, network: day >= 12,
    "lifted.example": lambda day, network: day < 14,
    "always.example": lambda day, network: True,
    "local.example": lambda day, network: day >= 12 and network == "AS2",
    "fine.example": lambda day, network: False,
    "Telegram": lambda day, network: day >= 12,
    "Signal": lambda day, network: False,
}


def measured(site, day, network, hour):
    blocked = BLOCKS[site](day, network)
    fields = {"test_name": "web_connectivity"} if "." in site else {"test_name": site.lower(), "input": None}
    return result(
        site,
        "blocked" if blocked else "ok",
        network=network,
        measurement_start_time=f"2024-01-{day:02} {hour:02}:00:00",
        mechanism=("dns.bogon" if network == "AS1" else "http.blockpage") * blocked,
        probe_network_name=f"Net |{network}|",
        resolver_asn="AS15169" if hour == 3 else network,
        **fields,
    )


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    rows = [
        measured(site, day, network, hour)
        for site in BLOCKS
        for day in range(1, 22)
        for network in NETWORKS
        for hour in (3, 9, 15, 21)
    ]
    rows.append(result("new.example", "ok", probe_cc="DE"))
    return save(tmp_path_factory.mktemp("results") / "results.parquet", rows)


def dates(data):
    return {
        each["site"]: [(period["began"], period["ended"]) for period in each["periods"]]
        for each in data["findings"] + data["app_findings"]
    }


def test_every_format_keeps_apps_apart_and_dates_blocks(results, tmp_path):
    outputs = [tmp_path / f"report.{suffix}" for suffix in ("json", "md", "csv")]
    shown, _ = run("report", results, *(part for path in outputs for part in ("-o", path)))
    assert "4 sites with a blocked result" in shown and "1 app with" in shown and "Signal in IR" in shown
    data = json.loads(outputs[0].read_text())
    assert data["format_version"] == 1 and data["provenance"]["command"].startswith("blocksight report")
    assert [each["site"] for each in data["app_findings"]] == ["Telegram"]
    assert dates(data) == {
        **{site: [("2024-01-12T03:00:00Z", None)] for site in ("new.example", "local.example", "Telegram")},
        "lifted.example": [(None, "2024-01-14T03:00:00Z")],
        "always.example": [(None, None)],
    }
    sites, apps = outputs[1].read_text().split("## Apps with a blocked result")
    assert "| new.example | repeated | 120/120 |" in sites and "| Telegram" not in sites
    assert r"AS2 (Net \|AS2\|)" in apps and "volunteers of OONI" in apps
    last = read_rows(outputs[2])[-1]
    assert (last["site"], last["kind"], last["began"]) == ("Telegram", "app", "2024-01-12 03:00:00")


def test_filters_narrow_every_figure(results):
    data = blocksight.report(results, country="ir", asn=1, since="2024-01-15", until="2024-01-17")
    assert data["overview"]["counts"]["measurements"] == len(BLOCKS) * 8
    assert set(dates(data)) == {"new.example", "always.example", "Telegram"}
    # Earlier days still date the block.
    assert dates(data)["new.example"] == [("2024-01-12T03:00:00Z", None)]
    assert [each["mechanisms"] for each in data["findings"]] == [{"dns.bogon": 8}] * 2
    assert set(dates(blocksight.report(results, domain=["https://NEW.example/a", "telegram"]))) == {
        "new.example",
        "Telegram",
    }


def test_filters_that_keep_nothing_are_refused(results):
    with pytest.raises(InvalidInputError, match=r"fits the filters \(country RU\).*DE, IR, 2024-01-01"):
        blocksight.report(results, country="RU")


def test_groups(results, tmp_path):
    (tmp_path / "global.csv").write_text("url,category_code\nhttps://new.example/,NEWS\n")
    keys = ["category", "week", "resolver", "mechanism"]
    data = blocksight.report(results, by=keys, test_lists=tmp_path, country="IR")
    groups = {tuple(map(each.get, keys)): (each["blocked"], each["ok"]) for each in data["groups"]}
    assert groups["NEWS", "2024-01-08", "AS15169", "dns.bogon"] == (3, 0)
    assert groups["NEWS", "2024-01-08", "AS15169", ""] == (0, 12)
    assert {category for category, *_ in groups} == {"NEWS", "app", ""}
    assert sum(map(sum, groups.values())) == data["overview"]["counts"]["measurements"]


def test_compare(results, tmp_path):
    blocksight.report(results, [tmp_path / "changes.csv", tmp_path / "changes.md"], compare="2024-01-12")
    assert [(row["site"], row["change"], row["networks"]) for row in read_rows(tmp_path / "changes.csv")] == [
        ("local.example", "newly_blocked", "AS2"),
        ("new.example", "newly_blocked", "AS1; AS2; AS3"),
        ("lifted.example", "unblocked", "AS1; AS2; AS3"),
        ("Telegram", "newly_blocked", "AS1; AS2; AS3"),
    ]
    assert "3 newly blocked, 1 unblocked" in (tmp_path / "changes.md").read_text()
    assert blocksight.report(results, compare="2024-01-18")["comparison"]["changes"] == []


def test_a_change_too_thin_to_date_is_still_compared():
    results = [result("a.example", "ok" if day < 3 else "blocked", day) for day in range(1, 5)]
    [change] = blocksight.report(results, compare="2024-01-03")["comparison"]["changes"]
    assert (change["change"], change["began"], change["after"]["blocked"]) == ("newly_blocked", None, 2)


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"by": "colour"}, "takes any of"),
        ({"by": "category"}, "needs --test_lists"),
        ({"by": "day", "compare": "2024-01-02"}, "give one of them"),
        ({"compare": "2/1/2024"}, "YYYY-MM-DD"),
        ({"output": "report.pdf"}, "must end in"),
    ],
)
def test_a_bad_question_is_refused_before_reading(question, cause):
    with pytest.raises(InvalidInputError, match=cause):
        blocksight.report("absent.parquet", **question)


def test_a_dataframe_and_a_folder_with_reports_in_it(tmp_path):
    results = [result("a.example", "blocked", day) for day in (1, 2)]
    outputs = [tmp_path / name for name in ("report.json", "report.md", "report.csv")]
    expected = blocksight.report(blocksight.to_dataframe(results), outputs)["findings"]
    blocksight.review(save(tmp_path / "results.csv", results), tmp_path / "sheet.csv")
    assert blocksight.report(tmp_path)["findings"] == expected != []


@pytest.mark.parametrize(
    ("name", "by"), [("report.csv", None), ("report_by.csv", "country,network,site,day")]
)
def test_the_released_tables_keep_their_columns_and_values(tmp_path, name, by):
    blocksight.report(RELEASED / "results.parquet", tmp_path / name, by=by)
    old, new = read_rows(RELEASED / name), read_rows(tmp_path / name)
    assert [list(row.items())[: len(old[0])] for row in new] == [list(row.items()) for row in old]
