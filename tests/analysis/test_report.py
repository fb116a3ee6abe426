import csv
import itertools
import os
from datetime import date

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from blocksight.analysis.database import open_results
from blocksight.analysis.database.counts import Counts
from blocksight.analysis.report.contents import build_report
from blocksight.core.errors import InvalidInputError
from blocksight.core.files.sources import find_sources
from blocksight.core.results.read import read_results
from support.commands import on_terminal, run
from support.packing import json_lines
from support.results import probe_run, result, save, uid

FORMATS = ["r.jsonl", "r.csv", "r.parquet"]


def read(path):
    return list(read_results(*find_sources([path])))


def analyse(*paths):
    with open_results(find_sources(paths)) as database:
        made = build_report(database)
        return made.overview, {each.site: each for each in made.findings}


@pytest.fixture
def report(tmp_path):
    return lambda results: analyse(save(tmp_path / "r.jsonl", results))


@pytest.mark.parametrize("name", FORMATS)
@given(st.one_of(st.text(min_size=1), st.text("=+-@'\t\r\n \",;a\0", min_size=1)))
def test_any_text_reads_back(tmp_path_factory, name, text):
    path = save(
        tmp_path_factory.getbasetemp() / name, [result("a.example", "ok", input=text, report_id=None)]
    )
    [line] = read(path)
    assert (line.input, line.report_id, line.http_status) == (text, None, 200) or text != text.strip()


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_a_formula_stays_text(tmp_path, text):
    with save(tmp_path / "r.csv", [result("a.example", "ok", input=text)]).open(newline="") as stream:
        assert next(csv.DictReader(stream))["input"] == f"'{text}"


@pytest.mark.parametrize("name", FORMATS)
def test_a_newer_format_is_refused(tmp_path, name):
    with pytest.raises(InvalidInputError, match="newer format 2: upgrade"):
        read(save(tmp_path / name, [result("a.example", "novel", format_version=2)]))


@pytest.mark.parametrize("name", FORMATS)
def test_a_cut_file_is_refused(tmp_path, name):
    path = save(tmp_path / name, [result("a.example", "ok")] * 3)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InvalidInputError, match=name):
        read(path)


def test_a_csv_saved_by_a_spreadsheet(tmp_path):
    path = save(tmp_path / "r.csv", [result("a.example", "blocked")])
    expected = read(path)
    path.write_text(path.read_text().replace(",", ";").replace("0.9", "0,9") + ";;\n", "utf-16")
    assert read(path) == expected


@given(st.integers(0, 500), st.integers(1, 500))
def test_the_interval_is_wilsons(blocked, ok):
    theirs = binomtest(blocked, blocked + ok).proportion_ci(method="wilson")
    assert Counts(blocked, ok, down=9, unknown=9).share() == pytest.approx(
        (blocked / (blocked + ok), *theirs), abs=1e-6
    )


def test_what_repeats_is_kept_apart_from_what_does_not(report):
    uploaded_twice = result("twice.example", "blocked")
    _, findings = report(
        [
            *(result("days.example", "blocked", day) for day in (1, 2, 3)),
            *(result("days.example", verdict) for verdict in ("down", "unknown")),
            *(result("networks.example", "blocked", network=network) for network in ("AS1", "AS2")),
            *(result("one-network.example", "blocked") for _ in range(3)),
            *(result("one-network.example", "ok", network="AS2") for _ in range(30)),
            *(result("http.example", "blocked", day, input="http://http.example/") for day in (1, 2)),
            *(result("http.example", "ok", day) for day in (1, 2, 1, 2)),
            *(result("flaky.example", "blocked" if day % 9 == 0 else "ok", day) for day in range(1, 25)),
            result("once.example", "blocked"),
            uploaded_twice,
            uploaded_twice,
            result("fine.example", "ok"),
        ]
    )
    assert {site.removesuffix(".example"): each.evidence for site, each in findings.items()} == {
        **dict.fromkeys(["days", "networks", "one-network", "http"], "repeated"),
        "flaky": "sporadic",
        "once": "single",
        "twice": "single",
    }
    days = findings["days.example"]
    assert days.counts == Counts(blocked=3, down=1, unknown=1)
    assert (days.days_blocked, days.first_blocked, days.mechanisms) == (
        3,
        date(2024, 1, 1),
        {"tcp.timeout": 3},
    )
    assert not any(each.changes for each in findings.values())


@pytest.mark.parametrize(
    ("blocked_by_network", "evidence"),
    [
        ([1, 1, 1], "sporadic"),
        ([2, 1], "sporadic"),
        ([3], "repeated"),
        ([2, 2], "repeated"),
        ([1] * 10, "repeated"),
    ],
)
def test_stray_failures_among_many_networks_are_no_finding(report, blocked_by_network, evidence):
    results = [result("a.example", "ok", network=f"AS{100 + number}") for number in range(10)]
    for number, blocked in enumerate(blocked_by_network):
        results += [result("a.example", "blocked", network=f"AS{number + 1}") for _ in range(blocked)]
    assert report(results)[1]["a.example"].evidence == evidence


def test_a_poor_server_is_no_finding(report):
    failures = [{day, day + 7} for day in range(3, 13)] + [{8, 9, 10}]
    results = [
        result("a.example", "blocked" if day in days else "ok", day, f"AS{number + 1}")
        for number, days in enumerate(failures)
        for day in range(1, 22)
    ]
    assert report(results)[1]["a.example"].evidence == "sporadic"


def test_one_person_retrying_is_no_finding(report):
    results = [result("a.example", "ok", day) for day in (1, 2, 3) * 3]
    results += [result("a.example", "blocked", 2, report_id="retries") for _ in range(50)]
    finding = report(results)[1]["a.example"]
    assert (finding.evidence, finding.counts.blocked) == ("sporadic", 50)


def test_a_block_of_a_few_hours_is_a_finding(report):
    def measured(day, hour, network):
        blocked = day == 6 and 9 <= hour < 17
        time = f"2024-01-{day:02} {hour:02}:00:00"
        verdict, mechanism = ("blocked", "dns.bogon") if blocked else ("ok", "")
        return result("a.example", verdict, day, network, measurement_start_time=time, mechanism=mechanism)

    cells = itertools.product(range(1, 9), range(24), ("AS1", "AS2", "AS3"))
    finding = report(itertools.starmap(measured, cells))[1]["a.example"]
    [period] = finding.periods
    assert (finding.evidence, period.began.hour, period.ended.hour) == ("repeated", 9, 17)


@pytest.mark.parametrize(
    ("results", "set_aside", "blocked"),
    [
        (probe_run(["blocked", "unknown", "down"] * 4), 8, 0),
        (probe_run(["ok"] * 30 + ["blocked"] * 25 + ["ok", "blocked"]), 25, 1),
        ([each for n in range(12) for each in probe_run(["blocked"], f"r{n}", domain=f"{n}.example")], 12, 0),
        (probe_run(["blocked", "blocked", "ok"] * 20), 0, 40),
        (probe_run(["blocked"] * 4), 0, 4),
        (probe_run(["blocked"] * 30, mechanism="dns.bogon"), 0, 30),
        (probe_run(["blocked"] * 9) + probe_run(["ok"] * 8 + ["blocked"], "healthy"), 9, 1),
    ],
    ids=["whole run", "mid-run", "whole hour", "heavy censor", "few sites", "forged answers", "other probe"],
)
def test_a_failing_connection_is_not_blocking(report, results, set_aside, blocked):
    overview, findings = report(results)
    assert (overview.counts.connection_failing, overview.counts.blocked) == (set_aside, blocked)
    assert blocked or {each.evidence for each in findings.values()} == {"connection_failing"}


def test_overlapping_files_count_once_in_any_format(tmp_path):
    twin = result("b.example", "ok")
    results = [result("a.example", "blocked"), twin, twin]
    overview, _ = analyse(*(save(tmp_path / name, results) for name in FORMATS))
    assert overview.counts == Counts(blocked=1, ok=1)
    assert overview.cautions == ["Counted once: 7 rows repeating a measurement."]


def test_wrong_clocks_and_mixed_models_are_pointed_out(report):
    times = ["1970-01-01 00:00:00", "2999-01-01 00:00:00", "soon", None, "2024-01-02T01:00:00+03:30"]
    results = [
        result("a.example", "blocked", measurement_start_time=time, model_version=str(time)) for time in times
    ]
    overview, findings = report(results)
    assert overview.first_day == overview.last_day == date(2024, 1, 1)
    assert "4 rows" in overview.cautions[0] and "several models" in overview.cautions[1]
    assert findings["a.example"].counts.blocked == 5


def test_the_command_prints_and_exports(tmp_path):
    results = [result("=a.example", "blocked", day, measurement_uid=uid(str(day))) for day in (1, 2)]
    lines = json_lines(msgspec.to_builtins([*results, result("b.example", "ok"), result("", "error")]))
    shown, _ = run("report", "-", "-o", tmp_path / "findings.csv", stdin=lines)
    assert all(
        words in shown for words in ("3 measurements", "model-a", "prints-a", "repeated", "2/2", "34-100%")
    )
    [row] = csv.DictReader((tmp_path / "findings.csv").read_text().splitlines())
    assert (row["site"], row["share_low"], row["model_version"]) == ("'=a.example", "0.3424", "model-a")
    assert row["explorer_url"] == f"https://explorer.ooni.org/m/{uid('2')}"

    run("report", "-", "--by", "country,day", "-o", tmp_path / "days.csv", stdin=lines)
    assert (tmp_path / "days.csv").read_text().splitlines()[1:] == [
        "IR,2024-01-01,2,1,1,0,0,0,0,0.5,0.0945,0.9055,model-a,prints-a,1",
        "IR,2024-01-02,1,1,0,0,0,0,0,1.0,0.2065,1.0,model-a,prints-a,1",
    ]


def test_a_terminal_shows_text_as_text(tmp_path):
    shown = on_terminal("report", save(tmp_path / "r.csv", [result("[/]\x1b]0;x\x07", "blocked")]))
    assert r"[/]\x1b]0;x\x07" in shown and "\x1b]" not in shown


def test_a_name_outside_the_locale_is_spelled_out(tmp_path):
    path = save(tmp_path / "r.csv", [result("B\xfccher", "blocked", test_name="signal")])
    assert r"B\xfccher" in run("report", path, env=os.environ | {"PYTHONIOENCODING": "ascii"})[0]


def test_measurements_are_not_results():
    _, error = run("report", "-", stdin=b'{"input": "https://a.example/"}\n', status=1)
    assert "line 1: this is not a result" in error and "blocksight classify" in error


def test_a_piped_csv_is_refused_in_words(tmp_path):
    piped = save(tmp_path / "r.csv", [result("a.example", "ok")]).read_bytes()
    assert "a pipe must hold JSON Lines" in run("report", "-", stdin=piped, status=1)[1]
