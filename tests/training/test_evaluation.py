import json

import pytest

from blocksight.core.errors import InvalidInputError
from blocksight_training.evaluation.evaluate import evaluate
from blocksight_training.evaluation.probe import LayeredVerdict, probe_call
from blocksight_training.evaluation.score import Weights, rate
from blocksight_training.recipe import Recipe
from blocksight_training.train import train
from support.labelled import campaign, measurement, write_labelled

LABELLED = [
    (measurement("denied", "found", probe_says="dns"), "yes"),
    (measurement("reset", "found-by-us", country="IR"), "yes"),
    (measurement("no control", "abstained", country="IR", probe_says=None), "yes"),
    (measurement("denied", "our-false-alarm", probe_says="dns"), "no"),
    (measurement("loads", "probes-false-alarm", probe_says="http-diff"), "no"),
    (measurement("loads", "clean"), "no"),
    (measurement("reset", "doubtful"), "unclear"),
    (measurement("reset", "unlabelled"), None),
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """One that calls denials and resets blocked, and one that has learnt to excuse resets."""
    folder = tmp_path_factory.mktemp("models")
    usual = campaign() + [(measurement("no control", f"lone{n}", n % 10), "no") for n in range(90)]
    lenient = [(row, "no" if "requests" in row["test_keys"] else label) for row, label in usual]
    for name, labelled in (("usual", usual), ("lenient", lenient)):
        rows, labels = write_labelled(folder, labelled)
        train([rows], labels, folder / f"{name}.onnx", recipe=Recipe(trees=20, depth=3))
    return folder / "usual.onnx", folder / "lenient.onnx"


@pytest.fixture(scope="module")
def report(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    rows, labels = write_labelled(folder, LABELLED)
    return evaluate([rows], labels, model=models[0], against=models[1], plots=folder / "plots")


def counts(score, *measures):
    return [(getattr(score, measure).count, getattr(score, measure).of) for measure in measures]


def test_an_abstention_on_a_block_is_a_miss_and_unclear_rows_are_not_scored(report):
    summary = report.evaluation
    measures = ("blocks_found", "false_alarms", "abstentions", "right_verdicts", "right_alarms")
    assert counts(summary.model, *measures) == [(2, 3), (1, 3), (1, 6), (4, 6), (2, 3)]
    assert counts(summary.probe, *measures) == [(1, 3), (2, 3), (1, 6), (2, 6), (1, 3)]
    assert summary.rows == {"censored": 3, "clean": 3, "unclear": 1, "unlabelled": 1}
    assert summary.unclear_verdicts == {"blocked": 1}
    assert summary.brier == pytest.approx(2 / 6, abs=0.06)
    assert summary.brier_of_constant == 0.25


def test_the_rules_alone_are_scored_whatever_the_model_says(models, tmp_path):
    rows, labels = write_labelled(tmp_path, LABELLED)
    summary = evaluate([rows], labels, model=models[1]).evaluation
    assert counts(summary.model, "blocks_found") == [(1, 3)]
    assert counts(summary.rules, "blocks_found", "false_alarms") == [(2, 3), (1, 3)]


def test_figures_are_given_by_mechanism_and_country(report):
    summary = report.evaluation
    assert counts(summary.by_mechanism["dns.nxdomain"].model, "blocks_found", "false_alarms") == [(1, 1)] * 2
    assert counts(summary.by_country["IR"].model, "blocks_found") == [(1, 2)]
    assert counts(summary.by_country["IR"].probe, "blocks_found") == [(0, 2)]


def test_wrong_rows_are_listed_with_their_place(report):
    assert [(row.fault, row.verdict, row.place.rpartition("/")[2]) for row in report.wrong] == [
        ("missed", "unknown", "rows.jsonl: line 3"),
        ("false alarm", "blocked", "rows.jsonl: line 4"),
    ]


def test_disagreements_cover_every_row_labelled_or_not(report):
    assert [(row.label, row.verdict, row.other_verdict) for row in report.against.disagreements] == [
        (label, "blocked", "unknown") for label in ("yes", "unclear", None)
    ]
    assert counts(report.against.score, "blocks_found") == [(1, 3)]


def test_both_plots_are_drawn(report):
    from matplotlib.image import imread

    assert [path.rpartition("/")[2] for path in report.plots] == ["reliability.png", "precision-recall.png"]
    assert all(imread(path).std() > 0.01 for path in report.plots)


def test_two_models_can_be_compared_without_labels(models, tmp_path):
    rows, _ = write_labelled(tmp_path, LABELLED)
    assert len(evaluate([rows], None, model=models[0], against=models[1]).against.disagreements) == 3
    with pytest.raises(InvalidInputError, match="--labels"):
        evaluate([rows], None, model=models[0])


def test_scenario_files_are_judged_on_verdict_and_layer(models, tmp_path):
    for name, outcome in (("dns", "denied"), ("sni", "reset"), ("again", "reset"), ("fine", "loads")):
        (tmp_path / f"{name}.json").write_text(json.dumps(measurement(outcome), indent=2))
    labels = tmp_path / "labels.csv"
    labels.write_text("scenario,censored,layer\ndns,yes,dns\nsni,yes,tls\nagain,yes,tcp\nfine,no,none\n")
    report = evaluate([tmp_path], labels, model=models[0])
    assert counts(report.evaluation.model, "right_verdicts", "right_layers") == [(4, 4), (2, 3)]
    assert [(row.fault, row.label_layer) for row in report.wrong] == [("wrong layer", "tcp")]


def test_a_labelled_row_that_cannot_be_read_is_a_miss_and_damage_is_reported(models, tmp_path):
    _, labels = write_labelled(tmp_path, [(measurement("reset", test_name="ndt"), "yes")])
    (tmp_path / "torn.jsonl.gz").write_bytes(b"\x1f\x8b\x08")
    report = evaluate([tmp_path], labels, model=models[0], plots=tmp_path)
    assert [(row.fault, row.verdict) for row in report.wrong] == [("missed", "error")]
    assert report.evaluation.brier is None
    for warning, part in zip(report.warnings, ("torn.jsonl.gz", "1 labelled row", "No plots"), strict=True):
        assert part in warning


def test_intervals_are_wilsons_and_widen_with_uneven_weights():
    even = rate([(True, Weights().add(1))] * 26 + [(False, Weights().add(1))] * 4)
    assert (even.low, even.high) == pytest.approx((0.7032, 0.9469), abs=1e-4)
    uneven = rate([(True, Weights().add(1))] * 26 + [(False, Weights().add(26))] * 4)
    assert (uneven.count, uneven.of, uneven.share) == (26, 30, 0.2)
    assert uneven.high - uneven.low > 2 * (even.high - even.low)
    assert rate([]).share is None


@pytest.mark.parametrize(
    ("document", "call"),
    [
        (b'{"test_keys": {"blocking": "tcp_ip"}}', LayeredVerdict("blocked", "tcp")),
        (b'{"test_keys": {"blocking": false, "accessible": false}}', LayeredVerdict("down")),
        (b'{"test_keys": {"blocking": false, "accessible": true}}', LayeredVerdict("ok")),
        (b'{"test_keys": {"blocking": null}}', LayeredVerdict("unknown")),
        (b'{"test_keys": null}', LayeredVerdict("unknown")),
        (b"[", LayeredVerdict("unknown")),
    ],
)
def test_the_probes_verdict(document, call):
    assert probe_call(document) == call


def test_the_probe_scores_what_is_known_of_it_on_the_test_data(shared_data):
    real = evaluate([shared_data / "real"], shared_data / "real" / "labels.csv")
    assert real.warnings == []
    assert real.evaluation.rows == {"censored": 30, "clean": 1638, "unclear": 57, "unlabelled": 0}
    assert counts(real.evaluation.probe, "blocks_found", "false_alarms") == [(26, 30), (31, 1638)]
    scenarios = evaluate([shared_data / "scenarios"], shared_data / "scenarios" / "labels.csv")
    assert scenarios.warnings == []
    assert counts(scenarios.evaluation.probe, "right_verdicts") == [(30, 32)]


def test_the_mechanisms_and_confidence_of_oonis_export_are_read(tmp_path):
    judged = [
        ("reset", ["dns.nxdomain", "tls.reset.sni"], "certain"),
        ("reset", ["tcp.timeout"], "probable"),
        ("loads", ["http.blockpage"], "uncertain"),
    ]
    found = [measurement(outcome, f"site{number}") for number, (outcome, *_) in enumerate(judged)]
    rows, _ = write_labelled(tmp_path, [(row, None) for row in found])
    export = [
        {"measurement_uid": row["measurement_uid"], "label": "blocked"}
        | {"mechanisms": mechanisms, "label_confidence": confidence}
        for row, (_, mechanisms, confidence) in zip(found, judged, strict=True)
    ]
    (tmp_path / "export.json").write_text(json.dumps({"labels": export}))

    report = evaluate([rows], tmp_path / "export.json")

    assert (report.evaluation.rows["censored"], report.evaluation.rows["unclear"]) == (2, 1)
    assert [(row.fault, row.label_layer) for row in report.wrong] == [("wrong layer", "tcp")]
    assert report.evaluation.model.right_layers.count == 1
    assert "1 label marked uncertain" in report.warnings[0]
