"""Outages, allow-lists and waves, and the things that only look like them."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

import blocksight
from blocksight.analysis.database import open_results
from blocksight.analysis.incidents import detect
from blocksight.core.files.sources import find_sources
from support.countries import NETWORKS, SITES, at, country, day_of, run_of
from support.results import result, save


def findings(rows, tmp_path):
    with open_results(find_sources([save(tmp_path / "results.parquet", rows)])) as database:
        return detect(database)


def hours(since, time):
    return (time - at(since)) / timedelta(hours=1)


def failing(sites, first, last=99, how="tls.reset", networks=NETWORKS):
    return lambda site, day, network: how * (site in sites and first <= day < last and network in networks)


def test_a_wave_is_found_soon_however_many_sites_it_takes():
    sites = [f"site-{number}.example" for number in range(150)]
    found = blocksight.incidents(country(failing(sites[:116], 1.5), days=2, sites=sites, reach=0.9))
    assert sorted(each.site for each in found) == sorted(sites[:116])
    assert len({each.wave for each in found}) == 1 and found[0].wave
    assert hours(1.5, found[58].detected_at) < 3 and all(each.began for each in found)


def test_hosts_of_one_site_share_a_wave_and_a_later_block_does_not():
    starts = {"a.example": 1, "www.a.example": 1.5, "b.example": 2.2}
    rows = country(lambda site, day, _: "dns.bogon" * (day >= starts.get(site, 9)), 3, [*SITES, *starts])
    waves = {each.site: each.wave for each in blocksight.incidents(rows)}
    assert waves["a.example"] == waves["www.a.example"] is not None and waves["b.example"] is None


@pytest.mark.parametrize("how", ["tcp.timeout", "dns.bogon", "unproven"])
def test_an_allow_list_is_one_incident_that_names_what_loads(how, tmp_path):
    rows = country(failing(SITES[2:], 2, 3, how), days=4)
    with open_results(find_sources([save(tmp_path / "results.parquet", rows)])) as database:
        [incident] = detect(database).incidents
        [(set_aside,)] = database.rows("SELECT count_if(outcome = 'connection_failing') FROM results")
    assert (incident.kind, incident.site, incident.state) == ("allowlist", "*", "ended")
    assert (sorted(incident.still_loads), sorted(incident.networks)) == (SITES[:2], NETWORKS)
    assert 0 <= hours(2, incident.began) < hours(2, incident.detected_at) < 3
    assert abs(hours(3, incident.ended)) < 2 and not set_aside


def test_an_allow_list_on_one_network_names_that_network():
    [incident] = blocksight.incidents(country(failing(SITES[2:], 2, 9, "tcp.timeout", ["AS2"]), days=3))
    assert (incident.kind, incident.networks, incident.state) == ("allowlist", ["AS2"], "ongoing")


def test_many_probes_on_which_nothing_loads_are_an_event():
    [incident] = blocksight.incidents(country(failing(SITES, 2, how="tcp.timeout"), days=3))
    assert (incident.kind, incident.still_loads, incident.failing_sites) == ("allowlist", [], len(SITES))


@pytest.mark.parametrize("network", ["AS1", "AS9"])
@pytest.mark.parametrize(
    ("how", "sites", "fields"),
    [
        ("tcp.timeout", SITES[:8], {}),
        ("dns.bogon", SITES, {}),
        ("dns.bogon", SITES, {"address": None}),
        ("tls.certificate", SITES, {"certificate_issuer": "Hotel"}),
        ("tls.reset", SITES[:1], {}),
    ],
    ids=["dead link", "portal", "portal in older results", "interceptor", "retries"],
)
def test_one_probe_raises_nothing_and_hides_no_later_block(how, sites, fields, network):
    trouble = [run_of(dict.fromkeys(sites, how), 1 + n / 48, network, "lonely", **fields) for n in range(24)]
    rows = country(failing(SITES[:1], 2.5, how="dns.nxdomain"), days=3)
    [incident] = blocksight.incidents(rows + [row for run in trouble for row in run])
    assert (incident.site, incident.mechanism) == (SITES[0], "dns.nxdomain")
    assert 0 <= hours(2.5, incident.began) < 2 and "AS9" not in incident.networks


@pytest.mark.parametrize("named", [True, False])
def test_a_failing_probe_on_each_network_is_outvoted_by_the_others(named):
    runs = [
        run_of({SITES[0]: "tls.reset" * (probe == 0 and hour >= 12)}, (hour + probe / 60) / 24, network, key)
        for hour in range(18)
        for network in NETWORKS[:2]
        for probe in range(9 if hour >= 12 else 1)
        for key in [f"{network}-{probe}" if named else None]
    ]
    assert not blocksight.incidents(row for [row] in runs)


def test_one_run_is_one_witness_whatever_its_report_ids():
    tries = [run_of({SITES[0]: "tls.reset"}, 1 + n / 500, "AS9", None, run_id="eager") for n in range(200)]
    known = [run_of({SITES[0]: ""}, n / 24, "AS9", None) for n in range(20)]
    assert not blocksight.incidents(country(days=2) + [row for [row] in known + tries])


@pytest.mark.parametrize("site", [SITES[0], "new.example"])
@pytest.mark.parametrize("days", [0, 2])
def test_rows_from_networks_never_seen_raise_nothing(site, days):
    invented = [run_of({site: "dns.bogon"}, 2 + n / 24, f"AS7{n}", f"p{n}")[0] for n in range(6)]
    assert not blocksight.incidents(country(days=days) + invented)


def test_failures_that_no_row_proves_are_a_block_only_of_a_site_that_loaded():
    def fate(site, day, network):
        return "unproven" * (site == SITES[1] or (site == SITES[0] and day >= 2 and network == "AS1"))

    [incident] = blocksight.incidents(country(fate, days=3))
    assert (incident.site, incident.networks, incident.mechanism) == (SITES[0], ["AS1"], "tls.reset")


@pytest.mark.parametrize("blocked_hours", [range(6, 9), (5, 6, 7, 11, 12, 13), range(6, 20)])
def test_a_block_that_returns_each_day_is_one_incident(blocked_hours):
    def fate(site, day, _):
        return "tls.reset" * (site == SITES[0] and 1 <= day < 5 and int(day % 1 * 24) in blocked_hours)

    [incident] = blocksight.incidents(country(fate, days=8, sites=SITES[:3]))
    assert (incident.began.date(), incident.ended.date()) == (at(1).date(), at(4).date())


def test_each_network_and_each_mechanism_has_its_own_dates():
    def fate(site, day, network):
        during = site == SITES[0] and {"AS1": 1 <= day < 3, "AS2": day >= 2}.get(network, False)
        is_stray = 2 <= day < 2 + 1 / 24 and network == "AS1"
        return ("dns.bogon" if day < 4 and not is_stray else "tls.reset") * during

    [incident] = blocksight.incidents(country(fate, days=5, sites=SITES[:3]))
    days = {p.network: (p.began.day, p.ended and p.ended.day, p.name) for p in incident.by_network}
    assert days == {"AS1": (2, 4, "Carrier AS1"), "AS2": (3, None, "Carrier AS2")}
    periods = [(each.mechanism, each.first.day, each.last.day) for each in incident.by_mechanism]
    assert periods == [("dns.bogon", 2, 4), ("tls.reset", 5, 5)]


def lit(code, dark=lambda day, network: False, days=9):
    rows = country(days=days, sites=SITES[:1], code=code, runs_a_day=40)
    return [row for row in rows if not dark(day_of(row), row.probe_asn)]


@pytest.mark.parametrize("others", [[], ["XB"]])
def test_a_country_that_goes_dark_is_an_outage(others, tmp_path):
    rows = lit("XA", lambda day, _: 6 <= day < 7) + [row for code in others for row in lit(code)]
    [outage] = findings(rows, tmp_path).incidents
    assert (outage.kind, outage.site, outage.state, outage.country) == ("outage", "*", "ended", "XA")
    assert abs(hours(6, outage.began)) < 2 < hours(6, outage.detected_at) <= 6 and hours(7, outage.ended) < 2
    assert outage.shortfall.whole_country and "/country/XA?" in outage.shortfall.link


def test_networks_that_go_dark_together_are_one_outage(tmp_path):
    rows = lit("XA", lambda day, network: day >= 6 and network != "AS3")
    [outage] = findings(rows, tmp_path).incidents
    assert (sorted(outage.networks), outage.state) == (["AS1", "AS2"], "ongoing")
    assert not outage.shortfall.whole_country and "/asn/" in outage.shortfall.link


def test_a_shutdown_each_night_is_one_outage(tmp_path):
    [outage] = findings(lit("XA", lambda day, _: 6 <= day < 9 and day % 1 < 0.35, 11), tmp_path).incidents
    assert (outage.ended.date(), outage.state) == (at(8).date(), "ended")


def test_silence_everywhere_is_no_outage(tmp_path):
    found = findings(
        [row for code in ("XA", "XB") for row in lit(code, lambda day, _: 6 <= day < 7)], tmp_path
    )
    [silence] = found.silences
    assert not found.incidents and abs(hours(6, silence.began)) <= 3 and abs(hours(7, silence.ended)) <= 2


def test_a_bursty_country_a_volunteer_who_leaves_and_a_missing_month_are_no_outages(tmp_path):
    chance = random.Random(5)
    busy = [chance.lognormvariate(-1.5, 1) for _ in range(30)]
    bursty = lit("XA", lambda day, _: chance.random() > busy[int(day)], days=30)
    volunteer = [run_of({SITES[0]: ""}, n / 24, "AS9", "keen", probe_cc="XB")[0] for n in range(24 * 6)]
    assert not findings(bursty + volunteer + lit("XB", days=30), tmp_path).incidents
    assert not findings(lit("XA", lambda day, _: 6 <= day < 30, days=33), tmp_path).incidents


@pytest.mark.parametrize("ahead", ["of the rest", "of its uid", "of now"])
def test_clean_rows_that_are_dated_ahead_end_nothing(ahead):
    rows = country(failing(SITES[:1], 4), days=5, sites=SITES[:2], runs_a_day=40)
    clean = [run_of({SITES[0]: ""}, 5.6 + n / 12, NETWORKS[n % 3], f"p{n}")[0] for n in range(15)]
    if ahead == "of its uid":
        clean = [
            replace(row, measurement_uid=f"{at(4.9):%Y%m%d%H%M%S}.{n}_XA_x") for n, row in enumerate(clean)
        ]
    if ahead == "of now":
        later = (datetime.now(UTC) + timedelta(hours=2 + n) for n in range(15))
        clean = [replace(row, measurement_start_time=f"{next(later):%F %T}") for row in clean]
    assert [(each.kind, each.state) for each in blocksight.incidents(rows + clean)] == [("block", "ongoing")]


@pytest.mark.parametrize(
    "time", ["3/4/2026 6:43", "0001-01-01 00:00:00", "9999-12-31 23:59:59", "31/12/9999"]
)
@pytest.mark.parametrize("uid", ["00000101", "00010101000000.0_XA_x", "99991231"])
def test_no_time_or_uid_breaks_an_analysis(time, uid):
    odd = result("a.example", "blocked", measurement_start_time=time, measurement_uid=uid)
    assert blocksight.incidents([odd, result("a.example", "ok")]) == []
