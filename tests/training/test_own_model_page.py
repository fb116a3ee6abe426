"""The steps to your own model in docs/training.md work as written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import blocksight
from support.labelled import campaign, measurement, write_labelled

PAGE = (Path(__file__).parents[2] / "docs" / "training.md").read_text()
STEPS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def labelled_folder(tmp_path, monkeypatch):
    rows, _ = write_labelled(tmp_path, campaign())
    (tmp_path / "measurements").mkdir()
    rows.rename(tmp_path / "measurements" / rows.name)
    monkeypatch.chdir(tmp_path)


def verdicts():
    rows = [measurement(outcome, "unseen") for outcome in ("denied", "loads")]
    return [(each.verdict, each.model_version) for each in blocksight.classify(rows, model="own.onnx")]


def test_the_steps_give_a_model_that_classifies():
    exec("\n".join(STEPS), {})
    assert verdicts() == [("blocked", "own-1"), ("ok", "own-1")]


def test_the_remedy_for_a_scalers_opset_works():
    scaled = "\n".join(STEPS[:-1]).replace('"passthrough"', "StandardScaler()")
    exec(f"from sklearn.preprocessing import StandardScaler\n{scaled}", {})
    with pytest.raises(blocksight.BlocksightError, match="opset 11") as refusal:
        verdicts()
    remedy = re.search(r'python (-c ".*") FILE', str(refusal.value))[1]
    assert f"python {remedy} own.onnx" in PAGE
    subprocess.run([sys.executable, *shlex.split(remedy), "own.onnx"], check=True)
    assert verdicts() == [("blocked", "own-1"), ("ok", "own-1")]
