"""Verdicts on OONI's app tests: real rows, simulated situations, and the edges of each rule."""

import csv
import gzip
import json
from collections import Counter
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_training.evaluation.probe import probe_call
from blocksight_transformer.examination import examine
from blocksight_transformer.history import open_history
from blocksight_transformer.nettests import nettests
from blocksight_transformer.observation import Observation
from blocksight_transformer.pipeline import Pipeline
from support.apps import SITUATIONS, simulate_app
from support.measurements import measurement

RUNNER = OnnxRunner()
EVERY_SITUATION = [(test, name) for test, situations in SITUATIONS.items() for name in situations]
LEFT_OPEN = {
    "no route",
    "resolver out of reach",
    "phone offline",
    "dead connection",
    "captive portal",
    "chat host slow",
    "web client slow",
    "web client's lookup fails",
    "slow network",
    "does not start",
    "site behind the tunnel fails",
}


def row(test, name="works", **options):
    return json.loads(simulate_app(test, name, **options).document)


def classify(document):
    [result] = Pipeline().classify([json.dumps(document)], RUNNER)
    return result


@pytest.fixture(scope="module")
def real(shared_data):
    folder = shared_data / "other_tests"
    with gzip.open(folder / "measurements.jsonl.gz") as lines, open(folder / "labels.csv") as labels:
        return list(zip(map(json.loads, lines), csv.DictReader(labels), strict=True))


def test_every_labelled_real_row_is_right_where_the_probe_is_not(real):
    probes_false_alarms = 0
    for document, label in real:
        result = classify(document)
        assert result.verdict != "error", label
        assert (result.test_name, result.verdict == "blocked") == (label["test_name"], bool(result.mechanism))
        if label["censored"] == "yes":
            assert result.verdict == "blocked", label
        elif label["censored"] == "no":
            assert result.verdict == ("unknown" if "unknown is right" in label["basis"] else "ok"), label
            probes_false_alarms += probe_call(json.dumps(document).encode()).verdict == "blocked"
    assert probes_false_alarms == 3


def test_kenyas_block_of_telegram_is_found(shared_data):
    with open(shared_data / "kenya" / "labels.csv") as labels:
        censored = {each["measurement_uid"]: each["censored"] for each in csv.DictReader(labels)}
    with gzip.open(shared_data / "kenya" / "2024_telegram.jsonl.gz") as lines:
        results = Pipeline().classify(lines, RUNNER)
    rows = Counter(censored.values())
    blocked = Counter(censored[each.measurement_uid] for each in results if each.verdict == "blocked")
    assert blocked["yes"] >= 0.97 * rows["yes"] and blocked["no"] == 0


def test_the_probes_conclusions_are_never_read(real):
    raw = {"queries", "tcp_connect", "tls_handshakes", "requests", "targets", "bootstrap_time", "failure"}
    raw |= {"error", "timeout", "tor_log", "tor_logs", "tor_progress"}
    for document, _ in real:
        bare = document | {"test_keys": {key: document["test_keys"].get(key) for key in raw}}
        assert classify(bare) == classify(document)


def test_the_simulator_covers_every_app_test():
    assert {*SITUATIONS, "web_connectivity"} == set(nettests())


@pytest.mark.parametrize(("test", "name"), EVERY_SITUATION)
def test_a_simulated_situation_gets_its_verdict_and_mechanism(test, name):
    simulated = simulate_app(test, name)
    pipeline = Pipeline()
    batch = pipeline.featurize(pipeline.examine([simulated.document], describe=True))
    classified = pipeline.conclude(batch, RUNNER.run(batch.tensors))
    [result] = classified.results

    expected = "blocked" if simulated.censored else "unknown" if name in LEFT_OPEN else "ok"
    assert (result.verdict, result.mechanism) == (expected, simulated.mechanism), result.reason
    assert classified.scores.label.tolist() == [simulated.censored]
    assert (result.probability >= 0.5) == simulated.censored
    assert batch.rows[0].hops and result.decided_by == "rule"
    assert bool(result.extent) == simulated.censored
    assert not (simulated.censored and "would work" in result.reason)


def test_the_reason_counts_the_hosts_and_says_which_part_is_blocked():
    signal = classify(row("signal", "denied"))
    assert signal.reason == "All of Signal's 4 hosts failed (the resolver denied the name)."
    telegram = classify(row("telegram", "web client reset"))
    assert telegram.reason == (
        "Telegram's web client failed (the TLS handshake was reset), "
        "while all of its 6 data centres answered."
    )
    assert (signal.extent, telegram.extent, telegram.address) == ("full", "partial", "203.0.113.1")


def test_a_stall_at_the_first_connection_outweighs_a_lone_time_out():
    stalled = row("vanilla_tor", "stalls at its first connection")
    without_log = stalled | {"test_keys": stalled["test_keys"] | {"tor_logs": None}}
    assert classify(without_log).verdict == "unknown"
    assert classify(without_log).probability < classify(stalled).probability


@pytest.mark.parametrize(
    "change",
    [
        {"test_runtime": 5000},
        {
            "test_keys": {
                "error": "timeout-reached",
                "tor_log": "Bootstrapped 5%\nStuck (Network is unreachable)",
            }
        },
    ],
)
def test_a_stall_on_a_sleeping_or_offline_device_is_unknown(change):
    assert classify(row("vanilla_tor", "stalls at its first connection") | change).verdict == "unknown"


def test_time_outs_on_a_sleeping_phone_are_unknown():
    assert classify(row("telegram", "dropped") | {"test_runtime": 4000}).verdict == "unknown"


@pytest.mark.parametrize(("dead", "verdict"), [(1, "ok"), (2, "ok"), (3, "blocked"), (5, "blocked")])
def test_half_of_telegrams_data_centres_are_a_block(dead, verdict):
    works, dropped = row("telegram")["test_keys"], row("telegram", "dropped")["test_keys"]
    keys = works | {
        key: dropped[key][: 2 * dead] + works[key][2 * dead :] for key in ("tcp_connect", "requests")
    }
    assert classify(row("telegram") | {"test_keys": keys}).verdict == verdict


def test_each_data_centre_has_its_own_connects():
    document = row("telegram", "all but one dropped")
    document["test_keys"]["requests"] = None
    assert classify(document).reason.startswith("5 of Telegram's 6 data centres failed (the connection")


def test_a_proxys_error_on_port_80_does_not_hide_a_block_of_telegram():
    document = row("telegram", "dropped")
    for connect, request in zip(
        *(document["test_keys"][key] for key in ("tcp_connect", "requests")), strict=True
    ):
        if connect["port"] == 80:
            connect["status"] = {"success": True}
            request |= {"failure": None, "response": {"code": 504, "body": "<h1>504 Gateway Time-out</h1>"}}
    assert classify(document).mechanism == "tcp.timeout"


def test_signals_old_host_proves_nothing_even_if_the_clock_is_wrong():
    for year, verdict in [(2024, "ok"), (2021, "unknown")]:
        document = row("signal", "retired host", time=datetime(year, 1, 1))
        for entries in document["test_keys"].values():
            entries[:] = [each for each in entries if "chat.signal.org" not in json.dumps(each)]
        assert classify(document).verdict == verdict


def test_a_new_probe_that_distrusts_a_certificate_in_signals_name_cannot_vouch_for_it():
    assert (
        classify(row("signal", "new certificate authority") | {"test_version": "0.2.5"}).verdict == "unknown"
    )
    assert classify(row("signal", "intercepted") | {"test_version": "0.2.0"}).verdict == "blocked"


def test_an_outage_that_signal_reports_is_down():
    document = row("signal", "dropped")
    document["test_keys"]["queries"][-1]["answers"] = [{"ipv4": "127.0.0.2"}]
    assert classify(document).verdict == "down"


def test_two_retired_hosts_of_signals_are_no_block():
    document = row("signal", "retired host", time=datetime(2023, 1, 1))
    denied = document["test_keys"]["queries"][-2]
    document["test_keys"]["queries"].append(denied | {"hostname": "api.directory.signal.org"})
    assert classify(document).verdict == "ok"


def answering(document, answers):
    """The row, with its hosts sent to the (address, AS) pairs that `answers` gives for each name."""
    keys = document["test_keys"]
    for query in keys["queries"]:
        if given := answers(query["hostname"]):
            query["answers"] = [{"ipv4": address, "asn": asn} for address, asn in given]
            keys["tcp_connect"].append({"ip": given[0][0], "port": 443, "status": {"success": True}})
    return document


@pytest.mark.parametrize(
    "answers",
    [
        lambda name: [("198.18.7.1", 64511), ("198.18.7.2", 64511)],
        lambda name: [("198.18.7.1", None), ("198.18.7.2", None)],
        lambda name: [(f"198.18.7.{len(name) % 3}", 64511)],
        lambda name: [] if name.startswith("b-api") else [(f"198.{len(name)}.7.1", 64400 + len(name))],
    ],
    ids=["the same two", "with no network recorded", "three in turn", "all but one scattered"],
)
def test_connections_to_false_addresses_do_not_show_that_messenger_works(answers):
    result = classify(answering(row("facebook_messenger"), answers))
    assert (result.verdict, result.mechanism, result.extent) == ("blocked", "dns.forged", "full")


def test_chat_servers_at_an_impostors_address_are_blocked():
    document = row("whatsapp")
    for entries in ("tls_handshakes", "requests"):
        document["test_keys"][entries][0] |= {"failure": "ssl_invalid_hostname", "response": None}
    answering(document, lambda name: [] if name.startswith("web") else [("198.18.7.1", 64511)])
    result = classify(document)
    assert result.reason.startswith("All of WhatsApp's 16 chat servers failed")
    assert (result.verdict, result.address) == ("blocked", "198.18.7.1")


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(("name", "mechanism"), [("works", ""), ("dropped", "tcp.timeout")])
def test_hosts_that_whatsapps_test_had_no_time_for_say_nothing(name, mechanism, timed):
    document = row("whatsapp", name) | {"test_runtime": 60.1}
    keys = document["test_keys"]
    for query in keys["queries"][3:]:
        query |= {"answers": None, "failure": "generic_timeout_error", "t": 60.01 if timed else None}
    keys |= {"tcp_connect": keys["tcp_connect"][:3], "tls_handshakes": None, "requests": None}
    result = classify(document)
    assert (result.verdict, result.mechanism) == ("blocked" if mechanism else "ok", mechanism)


@pytest.mark.parametrize(
    ("version", "time", "verdict"),
    [
        ("0.4.0", datetime(2023, 9, 19), "blocked"),
        ("0.3.0", datetime(2023, 9, 20), "unknown"),
        ("0.5.0", datetime(2024, 2, 29), "blocked"),
        ("0.5.0", datetime(2024, 3, 1), "unknown"),
    ],
)
def test_snowflake_stalls_everywhere_once_its_front_is_retired(version, time, verdict):
    stalled = row("torsf", "stalls in its first handshake", time=time)
    assert classify(stalled | {"test_version": version}).verdict == verdict


def test_a_vpn_that_answers_with_private_addresses_is_no_block():
    text = json.dumps(row("whatsapp")).replace("203.0.113.", "10.8.0.")
    assert classify(json.loads(text)).verdict == "ok"


def test_one_dead_authority_in_a_short_record_is_no_block():
    document = row("tor", "refused")
    document["test_keys"]["targets"] = list(document["test_keys"]["targets"].values())[:1]
    assert classify(document).verdict == "unknown"


@pytest.mark.parametrize("test", SITUATIONS)
def test_a_record_with_no_entries_is_unknown(test):
    assert [classify(row(test) | {"test_keys": keys}).verdict for keys in (None, {})] == ["unknown"] * 2


def test_app_rows_leave_history_alone():
    def features_after(earlier):
        pipeline = Pipeline(open_history("memory"))
        pipeline.featurize(pipeline.examine(earlier))
        return pipeline.featurize(pipeline.examine([web("2024-03-05")])).features.tobytes()

    def web(day):
        return measurement(
            header={"measurement_start_time": f"{day} 09:00:00", "probe_cc": "XA", "probe_asn": "AS64500"}
        )

    apps = [simulate_app(*situation).document for situation in EVERY_SITUATION]
    assert features_after([web("2024-03-04"), *apps]) == features_after([web("2024-03-04")])


def test_too_many_endpoints_are_refused():
    document = row("telegram")
    document["test_keys"]["tcp_connect"] = [
        {"ip": f"198.18.{n // 250}.{n % 250}", "port": 80} for n in range(999)
    ]
    assert "more than 100 endpoints" in classify(document).reason


def paths_in(value, path=()):
    yield path
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield from paths_in(value[key], (*path, key))


@given(st.sampled_from(EVERY_SITUATION), st.data())
def test_no_damage_to_a_row_trips_the_code(situation, data):
    document = row(*situation)
    for _ in range(3):
        *parents, last = data.draw(st.sampled_from(list(paths_in(document["test_keys"], ("test_keys",)))))
        holder = document
        for key in parents:
            holder = holder[key]
        holder[last] = data.draw(st.sampled_from([None, "", "[scrubbed]", "::", 0, -1, False, [], {}]))
    examined = examine(json.dumps(document), describe=True)
    assert isinstance(examined, Observation) or "not shaped like a measurement" in examined.cause
