"""The package works once installed, away from the checkout."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support.services import Service

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet", "--native-tls"]


def run(*command, cwd):
    done = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def built_wheel(folder):
    """By way of the source distribution, which must hold everything too."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl")).as_uri()


def git_url(_):
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("needs git and a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_classify_report_and_serve(source, tmp_path):
    environment = tmp_path / "environment"
    run(*UV, "venv", "--python", sys.executable, environment, cwd=tmp_path)
    pins = ("--constraints", ROOT / "requirements.txt")
    run(
        *UV,
        "pip",
        "install",
        "--python",
        environment,
        *pins,
        f"blocksight[all] @ {source(tmp_path)}",
        cwd=tmp_path,
    )
    blocksight = environment / "bin" / "blocksight"

    (tmp_path / "one.json").write_text(EXAMPLE_MEASUREMENT)
    run(blocksight, "classify", "one.json", "-o", "results.jsonl", cwd=tmp_path)
    assert json.loads((tmp_path / "results.jsonl").read_text())["mechanism"] == "tls.reset"
    assert "news.example" in run(blocksight, "report", "results.jsonl", cwd=tmp_path)

    tensor = {"name": "measurement", "datatype": "BYTES", "shape": [1], "data": [EXAMPLE_MEASUREMENT]}
    with Service([blocksight, "serve"], cwd=tmp_path) as service:
        service.wait_ready()
        _, _, reply = service.request(
            "POST", "/v2/models/censorship-classifier/infer", json.dumps({"inputs": [tensor]})
        )
        assert {output["name"]: output["data"] for output in json.loads(reply)["outputs"]}["verdict"] == [
            "blocked"
        ]
        assert service.status("/docs") == 200
        assert service.stop(signal.SIGINT) == 0
