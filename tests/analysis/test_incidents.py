import random
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

import blocksight
from blocksight.core.errors import InvalidInputError
from support.commands import on_terminal, parse, run
from support.results import result, save

START = datetime(2024, 3, 1, tzinfo=UTC)
NETWORKS = ["AS1", "AS2", "AS3", "AS4"]
DAYS = 12


def at(day):
    return START + timedelta(days=day)


def row(site, day, mechanism, network="AS1", **fields):
    """`mechanism` is empty for a site that loaded."""
    verdict = mechanism if mechanism == "down" else "blocked" if mechanism else "ok"
    fields |= {"measurement_start_time": f"{at(day):%Y-%m-%d %H:%M:%S}"}
    return result(site, verdict, network=network, mechanism=mechanism * (verdict == "blocked"), **fields)


def country():
    """Four networks with 12 runs a day each. A site's name says what happens to it."""
    chance, rows = random.Random(1), []
    for network in NETWORKS:
        for number in range(12 * DAYS):
            day = (number + chance.random()) / 12
            caught = chance.random() < 0.9
            fates = {
                "national": "dns.nxdomain" * (caught and 4 <= day < 7),
                "one-network": "tls.reset" * (caught and network == "AS2" and day >= 5),
                "standing": "http.blockpage" * caught,
                "twice": "dns.bogon" * (caught and (2 <= day < 4 or day >= 9)),
                "mixed": ["dns.bogon", "tls.reset", "tcp.timeout", "http.blockpage"][NETWORKS.index(network)]
                * (day >= 6),
                "Telegram": "tcp.timeout" * (caught and day >= 8),
                "poor-server": "tcp.timeout" * (chance.random() < 0.2),
                "down": "down" * (3 <= day < 6),
                "office": "dns.bogon" * (network == "AS1" and day >= 6 and chance.random() < 0.2),
                "retried": "",
            } | {f"plain-{each}": "tls.timeout" * (chance.random() < 0.01) for each in range(10)}
            if day < 4.5:
                fates["forgotten"] = "dns.bogon" * (day >= 3)
            failing = chance.random() < 0.02 or (network == "AS3" and 10 <= day < 10.6)
            for site, fate in fates.items():
                app = {"input": None, "test_name": "telegram"} if site == "Telegram" else {}
                fate = "tcp.timeout" if failing else fate
                rows.append(
                    row(site, day, fate, network, report_id=f"20240301T000000Z_{network}-{number}", **app)
                )
    retries = [row("retried", 5.99 + each / 20_000, "tls.reset", report_id="eager") for each in range(300)]
    return sorted(rows + retries, key=lambda each: each.measurement_start_time)


BLOCKED = ["Telegram", "forgotten", "mixed", "national", "one-network", "standing", "twice", "twice"]


@pytest.fixture(scope="module")
def rows():
    return country()


@pytest.fixture(scope="module")
def stored(rows, tmp_path_factory):
    return save(tmp_path_factory.mktemp("incidents") / "results.parquet", rows)


@pytest.fixture(scope="module")
def found(stored):
    return blocksight.incidents(stored)


def of(site, incidents):
    [incident] = [each for each in incidents if each.site == site]
    return incident


def near(time, day, hours):
    return abs(time - at(day)) <= timedelta(hours=hours)


def test_each_block_is_one_incident_and_no_look_alike_is(found):
    assert sorted(each.site for each in found) == BLOCKED
    assert len({each.id for each in found}) == len(found)


def test_a_national_block_is_dated_and_found_within_hours(found):
    national = of("national", found)
    assert (national.state, national.mechanism, sorted(national.networks)) == (
        "ended",
        "dns.nxdomain",
        NETWORKS,
    )
    assert near(national.began, 4, 1) and near(national.ended, 7, 2)
    assert national.began < national.detected_at < at(4.2)
    assert national.ended < national.end_detected_at < at(8)
    evidence = national.evidence
    assert evidence.last_clean.time < evidence.first_blocked.time == national.began
    assert evidence.first_blocked.link.startswith("https://explorer.ooni.org/measurement/2024")
    assert evidence.blocked > 5 * evidence.ok > 0


def test_a_block_on_one_network_names_that_network(found):
    incident = of("one-network", found)
    assert (incident.networks, incident.state, incident.ended) == (["AS2"], "ongoing", None)
    assert near(incident.began, 5, 4)


def test_a_block_that_was_there_from_the_start_has_no_beginning(found):
    standing = of("standing", found)
    assert (standing.began, standing.evidence.last_clean, standing.state) == (None, None, "ongoing")


def test_silence_ends_nothing(found):
    forgotten = of("forgotten", found)
    assert (forgotten.state, forgotten.ended, forgotten.end_detected_at) == ("stale", None, None)


@pytest.mark.parametrize("seconds", [-1, 0])
def test_a_cut_changes_nothing_that_was_known(rows, found, seconds):
    national = of("national", found)
    for moment in (national.detected_at, national.end_detected_at):
        cut = moment + timedelta(seconds=seconds)

        def known(incidents, cut=cut):
            return [
                (
                    each.id,
                    each.detected_at,
                    each.end_detected_at if (each.end_detected_at or at(99)) <= cut else None,
                )
                for each in incidents
                if each.detected_at <= cut
            ]

        early = blocksight.incidents(each for each in rows if each.measurement_start_time <= f"{cut:%F %T}")
        assert known(early, at(98)) == known(found)


def test_order_files_and_repeats_change_nothing(rows, found, tmp_path):
    shuffled = random.Random(2).sample(rows, len(rows))
    save(tmp_path / "a.jsonl", shuffled[3000:] + shuffled[4000:5000])
    save(tmp_path / "b.csv", shuffled[:6000])
    assert blocksight.incidents(tmp_path) == found


@pytest.mark.parametrize("named", [True, False])
def test_every_row_can_be_its_own_run(rows, named):
    alone = [
        msgspec.structs.replace(each, report_id=f"r{n}" if named else None) for n, each in enumerate(rows)
    ]
    assert sorted(each.site for each in blocksight.incidents(alone)) == BLOCKED


@pytest.mark.parametrize("mechanism", ["tcp.timeout", "dns.bogon"])
def test_one_site_on_one_network_at_ten_rows_a_day(mechanism):
    chance = random.Random(3)
    days = sorted(chance.uniform(0, 90) for _ in range(900))
    shares = [0.85 if 30 <= day < 60 else 0.05 for day in days]
    [incident] = blocksight.incidents(
        row("a.example", day, mechanism * (chance.random() < share))
        for day, share in zip(days, shares, strict=True)
    )
    assert near(incident.began, 30, 24) and near(incident.ended, 60, 24)
    assert incident.detected_at < at(32) and incident.end_detected_at < at(63)


def test_filters_choose_incidents_without_changing_them(stored, found):
    assert blocksight.incidents(stored, domain=["national", "telegram"], asn=3) == [
        of("national", found),
        of("Telegram", found),
    ]


def test_sensitivity_trades_speed_for_certainty(stored, found):
    cautious = blocksight.incidents(stored, sensitivity=0.001)
    assert of("one-network", cautious).detected_at > of("one-network", found).detected_at
    with pytest.raises(InvalidInputError, match="sensitivity must be from"):
        blocksight.incidents(stored, sensitivity=float("nan"))


def test_results_without_times_or_blocks_have_no_incident():
    assert blocksight.incidents([result("a.example", "blocked", measurement_start_time=None)] * 5) == []


def test_the_report_has_the_same_incidents(stored, found):
    assert [each["id"] for each in blocksight.report(stored)["incidents"]] == [each.id for each in found]


def test_the_command_prints_json_lines_and_applies_labels(rows, stored, found, tmp_path):
    wrong = [each for each in rows if each.domain == "one-network" and each.verdict == "blocked"]
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("report_id,input,censored\n" + "".join(f"{r.report_id},{r.input},no\n" for r in wrong))
    lines = parse(run("incidents", stored, "--labels", sheet)[0])
    assert [each["id"] for each in lines] == [each.id for each in found if each.site != "one-network"]
    assert lines[0]["detected_at"] == f"{found[0].detected_at:%FT%T}Z"
    assert (lines[0]["site"], lines[0]["began"], lines[0]["ended"]) == ("standing", None, None)


def test_a_terminal_gets_a_table_in_which_text_stays_text(tmp_path):
    rows = [row("a.example", hour / 24, "dns.bogon", "[red]\x1b[2J") for hour in range(12)]
    shown = on_terminal("incidents", save(tmp_path / "results.jsonl", rows))
    assert "ongoing" in shown and "[red]\\x1b[2J" in shown and "by 2024-03-01 00:00" in shown
