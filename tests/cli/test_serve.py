"""`blocksight serve`, and the flags of the three server commands."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
import typer
from typer.testing import CliRunner

from blocksight.cli import main, predictor, serve, transformer
from support import services, v2
from support.polling import wait_until
from support.programs import require_program

ROOT = Path(__file__).parents[2]


def run_curl_line(service, folder):
    require_program("curl", "curl")
    line = wait_until(lambda: re.search(r"^curl .*\n", service.logs(), re.MULTILINE), "the curl line")[0]
    reply = json.loads(subprocess.check_output(line, shell=True, cwd=folder))
    return reply["predictions"][0]["verdict"]


def test_the_curl_line_works_and_ctrl_c_stops_both(tmp_path):
    with services.Service("serve", cwd=tmp_path, env={"XDG_STATE_HOME": str(tmp_path)}) as service:
        assert run_curl_line(service.wait_ready(), tmp_path) == "blocked"
        (child,) = psutil.Process(service.process.pid).children()
        os.killpg(service.process.pid, signal.SIGINT)
        assert service.process.wait(services.PATIENCE) == 0
        assert not services.is_alive(child) and "Traceback" not in service.logs()
    assert (tmp_path / "blocksight" / "history.sqlite3").exists()


def test_the_readmes_curl_line_gives_the_answer_that_it_shows():
    require_program("curl", "curl")
    readme = (ROOT / "README.md").read_text()
    line = re.search(r"^curl .*", readme, re.MULTILINE)[0]
    (shown,) = json.loads(readme.partition("```json")[2].partition("```")[0])["predictions"]
    with services.Service("serve", "--history", "none") as service:
        line = line.replace("localhost:8080", service.wait_ready().http)
        (result,) = json.loads(subprocess.check_output(line, shell=True, cwd=ROOT))["predictions"]
    assert {name: result[name] for name in shown} == pytest.approx(shown, abs=0.01)


def test_the_predictor_is_restarted_and_never_orphaned(tmp_path):
    (tmp_path / "my token").write_text("s3cret\n")
    env = {"BLOCKSIGHT_TOKEN_FILE": "my token", "BLOCKSIGHT_MODEL_NAME": "mine", "BLOCKSIGHT_HTTP_PORT": "1"}
    with services.Service("serve", "--history", "none", env=env, cwd=tmp_path) as service:
        parent = psutil.Process(service.wait_ready().process.pid)
        parent.children()[0].kill()
        service.wait_status("/v2/health/ready", 503).wait_ready()
        assert run_curl_line(service, "/") == "blocked" and "s3cret" not in service.logs()
        assert v2.infer(service, "grpc", v2.features(), model="mine").status == "UNAUTHENTICATED"
        (child,) = parent.children()
        service.kill()
        wait_until(lambda: not services.is_alive(child), "the predictor to end")


@pytest.mark.parametrize(
    ("fault", "restarts"), [("sys.modules['onnxruntime'] = None", 0), ("os.kill(os.getpid(), 9)", 2)]
)
def test_serve_ends_if_its_predictor_cannot_start(tmp_path, fault, restarts):
    (tmp_path / "sitecustomize.py").write_text(f"import os, sys\nif '--child_of_serve' in sys.argv: {fault}")
    with services.Service("serve", "--history", "none", env={"PYTHONPATH": str(tmp_path)}) as service:
        assert service.process.wait(services.PATIENCE) == 1
        assert "cannot start" in service.logs() and service.logs().count("starting it again") == restarts
        assert restarts or "extra" in service.logs()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["serve", "--fingerprints", "absent"], "absent"),
        (["serve", "--page_model", "absent.onnx"], "absent.onnx"),
        (["predictor", "--max_batch_delay_ms", "inf"], "finite"),
        (["predictor", "--model_name", "a/b"], "model_name"),
        (["transformer", "--predictor_host", "127.0.0.1:1", "--predictor_protocol", "v1"], "grpc-v2"),
        (["transformer"], "predictor_host"),
    ],
)
def test_bad_settings_end_with_a_message(arguments, message):
    with services.Service(*arguments) as service:
        assert service.process.wait(services.PATIENCE) != 0
        assert message in service.logs() and "Traceback" not in service.logs()


@pytest.mark.parametrize("module", [serve, predictor, transformer])
def test_every_flag_has_help_and_a_variable(module):
    options = [option for option in typer.main.get_command(module.app).params if not option.hidden]
    assert len(options) > 15
    for option in options:
        assert option.help and option.envvar == f"BLOCKSIGHT_{option.opts[-1][2:].upper()}"


@pytest.mark.parametrize("command", ["", "history backfill", *main.COMMAND_EXTRAS])
def test_help_shows_no_type_beside_a_switch(command):
    shown = CliRunner().invoke(main.app, [*command.split(), "--help"])
    assert shown.exit_code == 0 and "<bool>" not in shown.output
