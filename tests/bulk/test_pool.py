import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from blocksight.bulk.pool import ProcessPool
from blocksight.core.errors import UnavailableError
from blocksight_transformer.pages import model
from blocksight_transformer.pipeline import Pipeline
from support.polling import wait_until
from support.pools import die_unless_marked, hang, page_model_version, pool_workers
from support.services import is_alive

SCRIPT = """
from pathlib import Path
from blocksight_transformer.pipeline import Pipeline
from blocksight.bulk.pool import ProcessPool
from support.pools import hang

print("started", flush=True)
ProcessPool(1, Pipeline()).run(hang, Path("hanging"))
"""


def test_a_task_is_tried_twice_and_the_pool_lives_on(tmp_path):
    with closing(ProcessPool(1, Pipeline())) as pool:
        with pytest.raises(UnavailableError, match="died twice"):
            pool.run(die_unless_marked, tmp_path / "no folder" / "marker")
        assert pool.run(die_unless_marked, tmp_path / "marker") == "done"


def test_workers_get_the_pipelines_page_model():
    page_model = model.load_page_model(Path(model.__file__).with_name("page_model.onnx"))
    with closing(ProcessPool(1, Pipeline(page_model=page_model))) as pool:
        assert pool.run(page_model_version, None) == page_model.version


def test_closing_does_not_wait_for_a_stuck_task(tmp_path):
    pool = ProcessPool(1, Pipeline())
    with ThreadPoolExecutor() as threads:
        stuck = threads.submit(pool.run, hang, tmp_path / "hanging")
        wait_until((tmp_path / "hanging").exists, "the task to start")
        pool.close()
        assert isinstance(stuck.exception(), UnavailableError)
    assert not pool_workers(os.getpid())


def test_a_script_needs_no_guard_and_its_workers_end_with_it(tmp_path):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts" / "run.py").write_text(SCRIPT)
    (tmp_path / "signal.py").write_text("print('a file of the working folder was imported')")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "scripts/run.py"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as script:
        try:
            wait_until((tmp_path / "hanging").exists, "the task to start")
            [worker] = pool_workers(script.pid)
        finally:
            script.kill()
        wait_until(lambda: not is_alive(worker), "the worker to end")
        assert script.stdout.read() == b"started\n"
