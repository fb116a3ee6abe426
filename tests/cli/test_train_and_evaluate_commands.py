import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from blocksight.core.model_metadata import VERSION_KEY
from blocksight.core.schema import to_tensors
from blocksight_predictor.onnx_runner import BUNDLED_MODEL, OnnxRunner
from blocksight_training.dataset import simulated_dataset
from blocksight_training.export import content_version
from support.labelled import campaign, measurement, write_labelled


def blocksight(folder, *arguments, **env):
    command = [Path(sys.executable).with_name("blocksight"), *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)


@pytest.mark.timeout(900)
def test_the_bundled_model_is_what_the_command_produces(tmp_path):
    done = blocksight(tmp_path, "train")
    assert done.returncode == 0, done.stderr
    fresh, bundled = OnnxRunner(tmp_path / "model.onnx"), OnnxRunner()
    assert f"Wrote model {fresh.version} to model.onnx" in done.stdout
    assert "worse" not in done.stderr
    assert re.fullmatch("[0-9a-f]{12}", bundled.version)
    assert bundled.version == content_version(onnx.load(BUNDLED_MODEL))

    # Another processor may round a leaf's last bit the other way, and so give another version.
    stale = "run: blocksight train -o predictor/blocksight_predictor/model/model.onnx"
    assert fresh.metadata | {VERSION_KEY: ""} == bundled.metadata | {VERSION_KEY: ""}, stale
    tensors = to_tensors(simulated_dataset(2000, seed=99).batch.features)
    gaps = np.abs(fresh.run(tensors).probabilities - bundled.run(tensors).probabilities)
    assert gaps.max() < 1e-3, stale


def test_the_seed_alone_decides_the_model(tmp_path):
    def trained(name, seed, **env):
        options = ("--simulated", 1500, "--trees", 20, "--depth", 3, "--seed", seed, "--json", "-o", name)
        done = blocksight(tmp_path, "train", *options, **env)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["training"]["trees"] == 20
        return (tmp_path / name).read_bytes()

    first = trained("a.onnx", 1, OMP_NUM_THREADS="1", PYTHONHASHSEED="1")
    assert trained("b.onnx", 1, OMP_NUM_THREADS="4", PYTHONHASHSEED="2", TZ="Asia/Tehran") == first
    assert trained("c.onnx", 2) != first


def test_a_user_trains_a_candidate_and_tries_it_against_the_bundled_model(tmp_path):
    rows, labels = write_labelled(tmp_path, campaign())
    with labels.open("a") as file:
        file.write("gone,https://gone.example/,2024-03-01,no\n")
    done = blocksight(tmp_path, "train", rows, "--labels", labels, "-o", "new/own.onnx", "--threshold", 0.6)
    assert "Your rows: 120 censored, 280 clean" in done.stdout
    left_out, worse = done.stderr.splitlines()
    assert left_out == "warning: Left out 1 label matching no measurement: line 402."
    assert worse.startswith("warning: This model is worse than the bundled one: ")
    assert "Beside the bundled model, on new simulated rows:" in done.stdout

    hostile = measurement("loads", input="https://news.example/[red]\x1b[2J")
    write_labelled(tmp_path, [*campaign(days=1), (hostile, "yes")])
    arguments = ("evaluate", rows, "--labels", labels, "--model", "new/own.onnx")
    text = blocksight(tmp_path, *arguments, "--against", BUNDLED_MODEL).stdout
    assert "threshold 0.6" in text
    assert re.search(r"Blocks found +12 of 13 = 92.3% \(66.7-98.6%\) +12 of 13 .* +0 of 13", text)
    assert "https://news.example/[red]\\x1b[2J" in text
    assert f"Model {OnnxRunner().version} disagrees on" in text
    assert (tmp_path / "evaluation" / "reliability.png").is_file()

    report = json.loads(blocksight(tmp_path, *arguments, "--json", "--no-plots").stdout)
    assert (report["format_version"], report["plots"]) == (1, [])
    assert [row["input"] for row in report["wrong"]] == [hostile["input"]]
