"""Away from the checkout, each extra runs what the docs say, and anything else names the extra to install."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import blocksight
from blocksight.cli.main import COMMAND_EXTRAS
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support.services import Service

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet", "--native-tls"]
ROW = json.loads(EXAMPLE_MEASUREMENT) | {
    "measurement_start_time": "2025-03-01 12:00:00",
    "probe_cc": "IT",
    "probe_asn": "AS64496",
    "report_id": "r",
}

# Runs command lines in one process, since most of a command's time goes on imports.
RUN_COMMANDS = """
import sys
import blocksight
from blocksight.cli.main import main
for line in sys.argv[1:]:
    sys.argv = ["blocksight", *line.split()]
    try:
        main()
    except SystemExit as exit:
        print("\\nEXIT", exit.code or 0)
"""
CALL_API = """
import blocksight
for call in CALLS:
    try:
        eval(call, {"b": blocksight})
    except blocksight.BlocksightError as error:
        print("EXIT", error)
    else:
        print("EXIT 0")
"""


class Installation:
    """One environment that moves from extra to extra, so that the libraries they share are compiled once."""

    def __init__(self, folder):
        self.folder = folder
        self._python = folder / "environment" / "bin" / "python"
        self.blocksight = self._python.with_name("blocksight")
        self.run(*UV, "venv", "--python", sys.executable, "environment")
        (folder / "rows").mkdir()
        (folder / "rows" / "one.jsonl").write_text(json.dumps(ROW) + "\n")
        (folder / "labels.csv").write_text(f"report_id,input,censored\nr,{ROW['input']},yes\n")

    def run(self, *command):
        done = subprocess.run(list(map(str, command)), cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def install(self, requirement, *flags):
        pins = ROOT / "requirements.txt"
        self.run(*UV, "pip", "install", "--python", self._python, "--constraints", pins, *flags, requirement)

    def install_lowest(self):
        """Wheels only: no user gets a version that is too old to have one for their Python."""
        pins = self.folder / "lowest.txt"
        resolve = ["--extra", "all", "--resolution", "lowest-direct", "--only-binary", ":all:"]
        self.run(
            *UV, "pip", "compile", ROOT / "pyproject.toml", *resolve, "--python", self._python, "-o", pins
        )
        self.run(*UV, "pip", "install", "--python", self._python, "--exact", "--requirements", pins, ROOT)

    def commands(self, *lines):
        """How each ended: "0", or its error."""
        return self._endings(lines, RUN_COMMANDS, *lines)

    def calls(self, *calls):
        return self._endings(calls, CALL_API.replace("CALLS", repr(calls)))

    def _endings(self, names, script, *arguments):
        endings = re.findall("^EXIT (.*)", self.run(self._python, "-c", script, *arguments), re.M)
        return dict(zip(names, endings, strict=True))

    def service(self, *arguments):
        return Service([self.blocksight, *arguments], cwd=self.folder)


def assert_all_work(endings):
    assert endings == dict.fromkeys(endings, "0")


def assert_all_name(extra, endings):
    advice = f"install the '{extra}' extra: pip install 'blocksight[{extra}]'"
    assert {name: ending for name, ending in endings.items() if not ending.endswith(advice)} == {}


def assert_classifies(service):
    service.wait_ready()
    reply = service.request("POST", "/v1/models/censorship-classifier:predict", EXAMPLE_MEASUREMENT)[2]
    assert json.loads(reply)["predictions"][0]["mechanism"] == "tls.reset"
    assert service.status("/docs") == 200


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield Installation(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="module")
def only(installation):
    """Leaves one extra of the wheel installed. The wheel is built by way of the source distribution."""
    installation.run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", ROOT)
    (wheel,) = installation.folder.glob("dist/*.whl")

    def install(extra):
        installation.install(f"blocksight[{extra}] @ {wheel.as_uri()}", "--exact")
        return installation

    return install


def test_with_no_extra_help_works_and_everything_else_names_one(only):
    bare = only("")
    assert_all_work(bare.commands("--version", "--help", *(f"{name} --help" for name in COMMAND_EXTRAS)))
    needs = {
        "research": [
            *("classify rows", "report rows", "review rows -o sheet.csv", "incidents rows"),
            *("watch rows --state state --once", "history backfill rows --history history.db"),
        ],
        "training": ["train", "evaluate rows --labels labels.csv"],
        "predictor": ["predictor"],
        "transformer": ["transformer --predictor_host 127.0.0.1:1", "worker --broker amqp://127.0.0.1:1"],
        "all": ["serve", "plan --rate 10"],
    }
    for extra, lines in needs.items():
        assert_all_name(extra, bare.commands(*lines))
    research = (
        "b.classify(['{}'])",
        "list(b.classify_paths('rows'))",
        "b.explain('{}')",
        "b.to_dataframe([])",
    )
    assert_all_name("research", bare.calls(*research, "b.report('rows')", "b.incidents('rows')"))
    assert_all_name("training", bare.calls("b.train(output='m.onnx')", "b.evaluate('rows', 'labels.csv')"))


def test_training(only):
    training = only("training")
    assert_all_work(
        training.commands(
            "train --simulated 1500 --trees 5 -o trained/model.onnx",
            "evaluate rows --labels labels.csv --model trained",
        )
    )
    assert_all_work(training.calls("b.evaluate('rows', 'labels.csv')", "b.features('rows', 'labels.csv')"))
    assert_all_name("research", training.commands("report rows"))


def test_research(only):
    research = only("research")
    assert_all_work(
        research.commands(
            "classify rows -o results.parquet",
            "classify rows --explain",
            "report results.parquet -o report.html",
            "review results.parquet -o sheet.csv",
            "incidents results.parquet",
            "watch rows --state state --once",
            "history backfill rows --history history.db",
        )
    )
    assert "news.example" in (research.folder / "report.html").read_text()
    results = "list(b.classify_paths('rows'))"
    assert_all_work(
        research.calls(*(f"b.{name}({results})" for name in ("to_dataframe", "report", "incidents")))
    )
    assert_all_name("training", research.commands("train") | research.calls("b.train(output='m.onnx')"))
    assert_all_name("all", research.commands("serve"))
    # `classify --broker` gets as far as the broker.
    (ending,) = research.commands("classify rows --broker amqp://127.0.0.1:1").values()
    assert "cannot be used" in ending


def test_predictor_and_then_the_transformer_as_the_message_says(only):
    installed = only("predictor")
    with installed.service("predictor") as predictor:
        predictor.wait_ready()
        assert not list(installed.folder.glob("environment/lib/*/site-packages/frostwork*"))
        assert_all_name("transformer", installed.commands("worker --broker amqp://127.0.0.1:1"))

        installed.install("blocksight[transformer]")
        with installed.service(
            "transformer", "--predictor_host", predictor.grpc, "--history", "none"
        ) as service:
            assert_classifies(service)
    assert_all_name(
        "training", installed.commands("worker --broker amqp://127.0.0.1:1 --task train --train_dir .")
    )


def test_the_lowest_versions_that_we_declare_work(installation):
    installation.install_lowest()
    examples = ROOT / "examples"
    assert_all_work(
        installation.commands(
            f"classify {examples} -o lowest.parquet",
            f"classify {examples} -o lowest.jsonl",
            "report lowest.parquet lowest.jsonl -o lowest.html -o lowest.json",
            "review lowest.parquet -o lowest.csv",
            "incidents lowest.parquet",
            "watch --demo",
            "train --simulated 1500 --trees 5 -o lowest/model.onnx",
            "evaluate rows --labels labels.csv --model lowest",
        )
    )
    lowest = [json.loads(line) for line in (installation.folder / "lowest.jsonl").read_text().splitlines()]
    pinned = blocksight.classify_paths(examples, jobs=1)
    assert [(each["verdict"], each["reason"]) for each in lowest] == [(r.verdict, r.reason) for r in pinned]
    with installation.service("serve") as service:
        assert_classifies(service)


def test_a_git_url_installs_everything(installation):
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("needs git and a git checkout")
    installation.install(f"blocksight[all] @ git+{ROOT.as_uri()}", "--exact")
    assert_all_work(installation.commands("classify rows -o git.jsonl", "report git.jsonl -o git.html"))
    with installation.service("serve") as service:
        assert_classifies(service)
        assert service.stop(signal.SIGINT) == 0
