"""The report puts the largest events first, and never says more than it knows."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

import blocksight
from blocksight.analysis.watch.triage import decide
from support.commands import run
from support.incidents import watched_record
from support.results import result, save, watched
from support.spreadsheet import read_rows, save_as

SECOND_RELEASE = Path(__file__).parents[1] / "released" / "b228453"
SITES = [f"site-{number}.example" for number in range(12)]
EVERY_HOUR = range(24)


def told(results, folder, **options):
    """The report's data, and its Markdown, which has the terminal's words."""
    data = blocksight.report(results, folder / "report.md", **options)
    return data, (folder / "report.md").read_text()


def grades(data):
    return {each["site"]: each["evidence"] for each in data["findings"] + data["app_findings"]}


def first_site_from(day, how="tls.reset"):
    return lambda site, today, _: how if site == SITES[0] and today >= day else "ok"


def test_the_rate_is_that_during_the_block_as_in_its_incident(tmp_path):
    path = save(tmp_path / "r.parquet", watched(first_site_from(12), SITES[:3]))
    shown, _ = run("report", path, "-o", tmp_path / "r.csv", "-o", tmp_path / "r.json")
    assert "48/48" in shown and "93-100%" in shown and "48/224" not in shown
    [row], [incident] = (
        read_rows(tmp_path / "r.csv"),
        json.loads((tmp_path / "r.json").read_text())["incidents"],
    )
    assert (row["blocked"], row["ok"], row["blocked_during"], row["ok_during"]) == ("48", "176", "48", "0")
    assert (incident["evidence"]["blocked"], incident["evidence"]["ok"]) == (48, 0)


def test_a_stray_failure_does_not_date_a_mechanism():
    results = watched(
        lambda _, day, __: "ok" if day < 3 else "dns.bogon" if day < 9 else "tls.reset", SITES[:1]
    )
    strays = {"2024-01-04 06:01:00": "tls.reset", "2024-01-13 06:01:00": "dns.bogon"}
    results = [
        replace(each, mechanism=strays.get(each.measurement_start_time, each.mechanism)) for each in results
    ]
    [incident] = blocksight.report(results)["incidents"]
    assert [
        (each["mechanism"], each["first"][:10], each["last"][:10]) for each in incident["by_mechanism"]
    ] == [
        ("dns.bogon", "2024-01-03", "2024-01-08"),
        ("tls.reset", "2024-01-09", "2024-01-14"),
    ]


def test_a_block_that_no_single_row_proves_is_a_finding_and_says_so(tmp_path):
    failed = {
        "verdict": "unknown",
        "failure": "tls.reset",
        "rule": "control.missing",
        "reason": "No control.",
    }
    results = watched(first_site_from(11, failed), SITES[:6])
    blocksight.review(results, tmp_path / "sheet.csv")
    roles = [row["role"] for row in read_rows(tmp_path / "sheet.csv")]
    assert roles == ["last clean", "first blocked", *["inferred"] * 63]
    data, text = told(results, tmp_path)
    [finding] = data["findings"]
    assert (finding["counts"]["blocked"], finding["unproven"]) == (0, 64)
    assert finding["reasons"][0]["text"] == "No control."
    assert "| repeated, inferred | 64/64 |" in text and "tls.reset" in text


@pytest.mark.parametrize("hints", [{"run_id": "r", "probe_key": "p"}, {}], ids=["today's", "older results"])
def test_one_dead_link_makes_no_finding_when_each_row_has_its_own_report(hints):
    results = [
        result(site, "blocked", input=f"{scheme}://{site}/", measurement_start_time=time, **hints)
        for number, site in enumerate(SITES[:8])
        for scheme, time in (
            ("http", f"2024-01-01 05:0{number}:00"),
            ("https", f"2024-01-01 05:0{number}:30"),
        )
    ]
    assert "repeated" not in grades(blocksight.report(results)).values()


def test_one_probe_is_one_witness_a_day_however_many_runs_it_makes():
    results = [result("a.example", "blocked", run_id=f"run-{number}", probe_key="p") for number in range(9)]
    assert grades(blocksight.report(results)) == {"a.example": "sporadic"}
    results.append(result("a.example", "blocked", run_id="other", probe_key="q"))
    assert grades(blocksight.report(results)) == {"a.example": "repeated"}


def test_a_healthy_site_is_not_listed_for_one_probes_dead_link():
    dead = [
        result(site, "blocked", run_id="dead", measurement_start_time="2024-01-01 05:30:00") for site in SITES
    ]
    data = blocksight.report([*dead, *watched(lambda *_: "ok", SITES[1:], days=1)])
    assert grades(data) == {SITES[0]: "connection_failing"}


def test_a_shutdown_comes_first_and_is_no_good_news(tmp_path):
    results = watched(lambda _, day, __: day not in (11, 12) and "ok", SITES[:2], hours=EVERY_HOUR)
    shown, _ = run("report", save(tmp_path / "r.parquet", results))
    assert "Measurements stopped arriving from IR" in shown and "ioda" in shown and "does not prove" in shown
    assert "No measurement from IR on 2 days" in shown and "2024-01-11 to 2024-01-12" in shown
    assert "No measurement shows blocking" not in shown and "cannot show that nothing was blocked" in shown
    assert "No measurement shows blocking" in told(results, tmp_path, until="2024-01-10")[1]


def test_measurements_that_stop_before_the_period_ends_are_missed(tmp_path):
    data, text = told(watched(lambda *_: "ok", SITES[:1], days=3), tmp_path, until="2024-01-08")
    assert data["dark_days"] == [{"country": "IR", "spans": [["2024-01-04", "2024-01-07"]]}]
    assert "No measurement shows blocking" not in text


def test_a_wrong_clock_makes_no_dark_days():
    stray = [
        result("a.example", "ok", measurement_start_time=f"{year}-01-01 00:00:00") for year in (2015, 2025)
    ]
    assert blocksight.report([*watched(lambda *_: "ok", SITES[:1]), *stray])["dark_days"] == []


def test_results_that_decide_little_are_no_good_news(tmp_path):
    _, text = told([result("a.example", verdict) for verdict in ("ok", "unknown", "unknown")], tmp_path)
    assert "cannot show that nothing was blocked" in text


def test_an_allow_list_names_what_still_loads(tmp_path):
    sites = [f"site-{number}.example" for number in range(30)]
    results = watched(
        lambda site, day, _: "tcp.timeout" if day > 5 and site not in sites[:2] else "ok", sites, 6
    )
    data, text = told(results, tmp_path, compare="2024-01-05")
    [event] = data["events"]
    assert event["kind"] == "allowlist" and set(event["facts"]["Still loads"].split(", ")) == set(sites[:2])
    assert grades(data) == dict.fromkeys(sites[2:], "repeated")
    assert text.index("Nearly every site") < text.index("0 unblocked. That leaves out the events")


def test_a_partial_block_of_an_app_says_so(tmp_path):
    partly = {"verdict": "blocked", "mechanism": "tcp.timeout", "extent": "partial"}
    results = watched(
        lambda _, day, __: partly if day > 9 else "ok", ["Telegram"], test_name="telegram", input=None
    )
    data, text = told(results, tmp_path)
    assert data["app_findings"][0]["extent"] == data["incidents"][0]["extent"] == "partial"
    assert "| repeated, partial |" in text and "while others answered" in text


@pytest.mark.parametrize("fate", ["dismissed", "withdrawn"])
def test_an_overruled_incident_leaves_the_findings_of_a_state_folder(tmp_path, fate):
    results = watched(lambda site, day, _: "tls.reset" if site in SITES[:2] and day > 9 else "ok", SITES[:6])
    state = tmp_path / "state"
    (state / "results").mkdir(parents=True)
    save(state / "results" / "2024-01-01.parquet", results)
    found = {each.site: replace(each, id=f"announced-{each.site}") for each in blocksight.incidents(results)}
    with watched_record(state) as record:
        record.put(found[SITES[1]])
        record.put(replace(found[SITES[0]], state="withdrawn") if fate == "withdrawn" else found[SITES[0]])
        if fate == "dismissed":
            decide(record, found[SITES[0]].id, "dismiss", by="Private Person", note="Private note")
    data, text = told(state, tmp_path)
    assert grades(data) == {SITES[1]: "repeated"} and data["events"] == []
    assert [each["id"] for each in data["incidents"]] == [found[SITES[1]].id]
    assert "1 site whose incident was dismissed or withdrawn" in text and "Private" not in text
    more = save(tmp_path / "more.jsonl", [result(SITES[5], "ok")])
    assert grades(blocksight.report([state / "results", more])) == {SITES[1]: "repeated"}


def test_nothing_is_called_unchanged_where_nothing_could_be_compared(tmp_path):
    results = watched(lambda _, day, __: "tls.reset" if day > 3 else "unknown", SITES[:1], 6)
    _, text = told(results, tmp_path, compare="2024-01-04")
    assert "Nothing could be compared" in text and "1 finding with no decided result before" in text
    assert "0 newly blocked" not in text


def test_rows_from_elsewhere_get_no_link_and_no_credit(tmp_path):
    own = watched(first_site_from(9), SITES[:2], report_id="our-lab", measurement_uid="7")
    outputs = [tmp_path / f"report.{suffix}" for suffix in ("json", "md", "csv")]
    assert grades(blocksight.report(own, outputs)) == {SITES[0]: "repeated"}
    blocksight.review(own, tmp_path / "sheet.csv")
    for text in (path.read_text() for path in tmp_path.iterdir()):
        assert "OONI" not in text and "ooni.org" not in text and "BY-NC-SA" not in text
    credit = blocksight.report([*own[:3], result("a.example", "ok")])["credit"]
    assert "CC BY-NC-SA" in credit and "does not cover 3 measurements from elsewhere" in credit


def test_a_half_filled_sheet_names_the_corrected_site_and_raises_no_warning(tmp_path):
    results = watched(first_site_from(13), SITES[:2])
    blocksight.review(results, tmp_path / "sheet.csv")
    *blank, last = read_rows(tmp_path / "sheet.csv")
    sheet = save_as("us", [*blank, last | {"censored": "no"}], tmp_path / "filled.csv")
    data = blocksight.report(results, labels=sheet)
    assert (data["overview"]["cautions"], data["provenance"]["corrected"]) == ([], SITES[0])


def test_counts_by_hour(tmp_path):
    results = watched(first_site_from(2), SITES[:2], days=2, hours=(3, 15))
    outputs = [tmp_path / name for name in ("hours.csv", "hours.json")]
    shown, _ = run(
        "report", save(tmp_path / "r.csv", results), "--by", "hour", "-o", outputs[0], "-o", outputs[1]
    )
    assert [(row["hour"], row["blocked"]) for row in read_rows(outputs[0])][1:3] == [
        ("2024-01-01 15:00:00", "0"),
        ("2024-01-02 03:00:00", "2"),
    ]
    assert json.loads(outputs[1].read_text())["groups"][0]["hour"] == "2024-01-01T03:00:00Z"
    assert shown.index("2024-01-01 03:00") < shown.index("2024-01-02 15:00")


def test_no_file_holds_a_probes_key(tmp_path):
    forged = {"verdict": "blocked", "mechanism": "dns.bogon", "address": "10.10.34.35"}
    results = watched(first_site_from(9, forged), SITES[:2])
    blocksight.report(results, [tmp_path / name for name in ("a.json", "a.md", "a.csv")])
    blocksight.report(results, [tmp_path / name for name in ("b.md", "b.csv")], by="signature")
    blocksight.review(results, tmp_path / "sheet.csv")
    assert not any("private-key" in path.read_text() for path in tmp_path.iterdir())


def without_additions(new, old):
    if isinstance(old, dict):
        return {name: without_additions(new[name], value) for name, value in old.items()}
    if isinstance(old, list) and len(old) == len(new):
        return list(map(without_additions, new, old))
    return new


def test_the_released_json_keeps_its_fields_and_values():
    old = json.loads((SECOND_RELEASE / "report.json").read_text())
    del old["provenance"]
    new = without_additions(blocksight.report(SECOND_RELEASE / "state"), old)
    for name in ("format_version", "credit", "overview", "findings", "app_findings", "groups"):
        assert new[name] == old[name]
