import json

import numpy as np
import pytest

import blocksight
from blocksight.core.errors import InvalidInputError
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_training.dataset import read_dataset
from blocksight_training.recipe import Recipe
from blocksight_training.split import sites_of, splits
from blocksight_training.train import train
from blocksight_transformer.pipeline import Pipeline
from support.labelled import campaign, measurement, write_labelled

QUICK = Recipe(trees=20, depth=3)
WORSE = "This model is worse than the bundled one"


def train_on(folder, labelled, **options):
    rows, labels = write_labelled(folder, labelled)
    return train([rows], labels, folder / "model.onnx", recipe=QUICK, **options)


def verdicts(model, *outcomes):
    documents = [json.dumps(measurement(outcome, "unseen")) for outcome in outcomes]
    return [result.verdict for result in Pipeline().classify(documents, OnnxRunner(model))]


def test_a_model_learns_from_own_rows_and_is_judged_on_late_days(tmp_path):
    report = json.loads(json.dumps(train_on(tmp_path, campaign())))
    assert [warning.partition(":")[0] for warning in report["warnings"]] == [WORSE]
    assert report["model_version"] == OnnxRunner(tmp_path / "model.onnx").version
    assert report["training"]["own_rows"] == {"censored": 120, "clean": 280}
    assert report["tested_from"] == "2024-03-08"
    scores = report["evaluation"]["model"]
    assert [scores["blocks_found"][key] for key in ("count", "of")] == [36, 36]
    assert [scores["false_alarms"][key] for key in ("count", "of")] == [0, 84]
    assert verdicts(tmp_path / "model.onnx", "denied", "reset", "loads") == ["blocked", "blocked", "ok"]


def test_a_worse_model_is_said_to_be_so_and_the_remedy_helps(tmp_path):
    """The rows show two mechanisms, so the model is right on them and misses the others."""
    rows, labels = write_labelled(tmp_path, campaign())
    alone = train([rows], labels, tmp_path / "model.onnx")
    own, simulated = alone["against_bundled"]
    assert (own["rows"], own["misses_more"], simulated["misses_more"]) == ("own", False, True)
    found = simulated["model"]["blocks_found"]
    (warning,) = alone["warnings"]
    assert f"{WORSE}: on new simulated rows it finds {found['count']} of {found['of']} blocks" in warning
    assert "mix in simulated rows with --simulated" in warning

    mixed = train([rows], labels, tmp_path / "model.onnx", simulated_rows=16_000)
    assert mixed["against_bundled"][1]["model"]["blocks_found"]["count"] > found["count"]


def test_the_labels_decide_what_is_learnt(tmp_path):
    only_denials = [
        (row, label if "tls_handshakes" not in row["test_keys"] else "no") for row, label in campaign()
    ]
    train_on(tmp_path, only_denials)
    assert verdicts(tmp_path / "model.onnx", "denied", "reset") == ["blocked", "unknown"]


def test_history_is_that_of_earlier_days_in_any_file_order_and_counts_unlabelled_rows(tmp_path):
    outcomes = {0: ["denied", "loads", "loads", "loads"], 1: ["denied"] * 4, 2: ["loads"]}
    labelled = [
        (measurement(outcome, day=day, second=second), None if second else "no")
        for day in (2, 0, 1)
        for second, outcome in enumerate(outcomes[day])
    ]
    rows, labels = write_labelled(tmp_path, labelled)
    domain_rates = read_dataset([rows], labels, Pipeline(), "memory").examples.features[:, -1]
    np.testing.assert_array_equal(domain_rates, [5 / 8, np.nan, 1 / 4])


def test_features_need_no_labels(tmp_path):
    rows, labels = write_labelled(
        tmp_path, [(measurement("denied"), "yes"), (measurement("loads", "b"), None)]
    )
    table = blocksight.features(rows)
    assert table["dns_nxdomain"].tolist() == [1, 0] and "censored" not in table
    assert table["input"].is_unique
    assert blocksight.features(rows, labels)["censored"].tolist() == [True]


def test_no_split_shares_a_site_or_a_day_and_each_late_row_is_tested_once(tmp_path):
    rows, labels = write_labelled(tmp_path, campaign())
    dataset = read_dataset([rows], labels, Pipeline(), "none")
    parts = list(splits(dataset.examples, dataset.days, seed=0))
    for learn, test in parts:
        assert not set(dataset.examples.sites[learn]) & set(dataset.examples.sites[test])
        assert dataset.days[learn].max() < dataset.days[test].min()
    assert sum(part.test for part in parts).tolist() == [0] * 280 + [1] * 120


def test_hosts_of_one_registered_domain_are_one_site():
    hosts = ["www.paper.co.uk", "m.paper.co.uk", "other.co.uk", "192.0.2.1", None]
    assert sites_of(hosts).tolist() == ["paper.co.uk", "paper.co.uk", "other.co.uk", "192.0.2.1", ""]


def test_too_few_of_a_class_is_said_plainly_and_simulated_rows_make_up_for_it(tmp_path):
    few = campaign(sites=20, days=3, blocked_sites=1)
    with pytest.raises(InvalidInputError, match=r"Too few censored rows to train: 3, .* --simulated"):
        train_on(tmp_path, few)
    assert not (tmp_path / "model.onnx").exists()

    report = train_on(tmp_path, few, simulated_rows=2000)
    assert 1700 < sum(report["training"]["simulated_rows"].values()) <= 2000  # A rule decides a few.
    assert report["evaluation"]["rows"]["clean"] == 19
    assert "Only 3 censored rows: too few" in report["warnings"][0]
    assert verdicts(tmp_path / "model.onnx", "denied", "loads") == ["blocked", "ok"]


def test_rows_of_one_day_are_split_by_site_alone(tmp_path):
    report = train_on(tmp_path, campaign(sites=90, days=1, blocked_sites=30))
    assert report["tested_from"] is None
    assert report["evaluation"]["rows"]["censored"] == 30
    assert any("by site alone" in warning for warning in report["warnings"])


def test_blocks_of_one_site_train_a_model_but_cannot_evaluate_it(tmp_path):
    report = train_on(tmp_path, campaign(sites=5, days=30, blocked_sites=1))
    assert report["evaluation"] is None
    assert any("not evaluated" in warning for warning in report["warnings"])


def test_sampling_weights_point_out_another_base_rate(tmp_path):
    labelled = campaign()
    rows, labels = write_labelled(tmp_path, labelled)
    export = [
        {"measurement_uid": row["measurement_uid"]}
        | (
            {"label": "blocked", "sampling_weight": 1}
            if label == "yes"
            else {"label": "ok", "sampling_weight": 300}
        )
        for row, label in labelled
    ]
    labels.write_text(json.dumps({"labels": export}))
    report = train([rows], labels, tmp_path / "model.onnx", recipe=QUICK)
    assert report["evaluation"]["weighted"]
    assert report["warnings"][0].endswith("--base-rate 0.0014.")


def test_mistaken_arguments_are_named_and_destroy_nothing(tmp_path):
    rows, labels = write_labelled(tmp_path, [(measurement("loads"), "unclear")])
    model = tmp_path / "model.onnx"
    for arguments, cause in (
        (([rows], None, model), "add --labels"),
        (([], labels, model), "Name the files"),
        (([rows], labels, tmp_path), "is a folder"),
        (([rows], labels, labels), "would overwrite the input"),
        (([rows], labels, rows / "model.onnx"), "not a writable folder"),
        (([rows, tmp_path / "gone.jsonl"], labels, model), "gone.jsonl: No such file"),
        (([rows], tmp_path / "gone.csv", model), "gone.csv: No such file"),
        (([rows], labels, model), "No readable measurement has a clear label"),
    ):
        with pytest.raises(InvalidInputError, match=cause):
            train(*arguments)
    assert sorted(tmp_path.iterdir()) == [labels, rows]
