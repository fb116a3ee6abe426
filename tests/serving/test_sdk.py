"""What `blocksight.serving.sdk` assumes of KServe. kserve cannot share a process with tritonclient."""

import re
import subprocess
import sys
from pathlib import Path

CHECKS = """
import asyncio, inspect, sys, uvicorn
from blocksight.serving import sdk
from blocksight_predictor.kserve_model import Predictor
from blocksight_transformer.kserve_model import Transformer

assert sys.argv[1:] == ["--model", "ours"]

for model in (Predictor, Transformer):
    for hook in ("__call__", "preprocess", "predict", "explain", "postprocess", "load", "stop"):
        ours, stock = (list(inspect.signature(getattr(kind, hook)).parameters) for kind in (model, sdk.Model))
        assert ours == stock, (model, hook)

async def app(scope, receive, send): ...

class Server(sdk.ModelServer):
    def setup_event_loop(self):
        rest = sdk.uvicorn_server(self)
        assert isinstance(rest, uvicorn.Server) and not rest.config.loaded
        rest.config.host, rest.config.app = "127.0.0.1", app
        rest.config.lifespan, rest.config.proxy_headers = "off", False
        self.servers.append(self.check(rest))

    async def check(self, rest):
        while not rest.started:
            await asyncio.sleep(0.01)
        assert rest.servers[0].sockets[0].getsockname()[0] == "127.0.0.1"
        assert rest.config.loaded_app is app
        rest.should_exit = True
        print("checked")

Server(http_port=0, enable_grpc=False).start([])
"""


def test_the_sdk_still_has_the_hooks_and_protected_names_that_we_use():
    run = subprocess.run([sys.executable, "-c", CHECKS, "--model", "ours"], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "checked\n"), run.stderr


def test_no_other_file_uses_a_protected_name_of_the_sdk_or_of_grpc():
    protected = re.compile(r"\._rest_server|\._grpc_server|\._raw_data|grpc\._")
    root = Path(__file__).parents[2]
    sources = [*root.glob("blocksight/**/*.py"), *root.glob("*/blocksight_*/**/*.py")]
    assert [path.name for path in sources if protected.search(path.read_text())] == ["sdk.py"]
