"""The largest requests, alone and in a crowd, on a transformer that may take 512 MB."""

import json
import re
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from isal import igzip

from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from support import services, v2
from support.polling import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

CAP = 512_000_000
PREDICT = f"/v1/models/{v2.MODEL}:predict"
WAITS_FOR_A_FILE = """
import os, time
from blocksight.cli.main import main
from blocksight_transformer.pipeline import Pipeline

def examine(*arguments, examine=Pipeline.examine):
    while not os.path.exists(os.environ["GO"]):
        time.sleep(0.01)
    return examine(*arguments)

Pipeline.examine = examine
main()
"""


def memory(service, name):
    return (
        int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[1]) << 10
    )


@pytest.fixture(scope="module")
def capped(stack):
    with services.transformer(stack["predictor"], "--request_timeout_seconds", 80) as service:
        for protocol in v2.PROTOCOLS:
            v2.infer(service, protocol, v2.measurements(EXAMPLE_MEASUREMENT))
        # The kernel counts memory that is mapped and never touched too, such as most of a thread's stack.
        limit = CAP + memory(service, "VmData") - memory(service, "RssAnon")
        resource.prlimit(service.process.pid, resource.RLIMIT_DATA, (limit, limit))
        yield service


def with_bad_bytes():
    return EXAMPLE_MEASUREMENT[:-1].encode() + ', "report_id": "😀'.encode() + b"\xff" * 66_000_000 + b'"}'


def request_for(route):
    row = with_bad_bytes()
    if route == "v1":
        return b'{"instances": [NaN, %s]}' % row, {}, PREDICT
    if route == "binary":
        return *v2.rest_request(v2.measurements(row), binary=True), v2.INFER
    body, _ = v2.rest_request(v2.measurements("ROW"))
    return body.replace(b"ROW", row.replace(b'"', b'\\"')), {}, v2.INFER


@pytest.mark.parametrize("route", ["v1", "json", "binary"])
def test_small_gzips_of_invalid_text(capped, route):
    body, headers, path = request_for(route)
    body, headers = igzip.compress(body), {**headers, "Content-Encoding": "gzip"}
    assert capped.request("POST", path, body, headers)[0] == 200
    with ThreadPoolExecutor(6) as pool:
        hurried = pool.map(
            lambda _: capped.request("POST", path, body, headers | {"grpc-timeout": "1S"}), range(6)
        )
        assert {status for status, _, _ in hurried} <= {200, 429, 504}
    capped.wait_metric("blocksight_bytes_in_flight", 0)
    assert memory(capped, "VmHWM") < CAP and "MemoryError" not in capped.logs()


def test_the_largest_grpc_messages(capped):
    request = v2.grpc_request(v2.measurements(with_bad_bytes())).SerializeToString()
    with ThreadPoolExecutor(4) as pool:
        statuses = {answer.status for answer in pool.map(v2.send_grpc, [capped] * 4, [request] * 4)}
    assert statuses - {"RESOURCE_EXHAUSTED"} == {"OK"} and memory(capped, "VmHWM") < CAP


def test_results_that_would_outgrow_their_request(capped):
    row = json.dumps(json.loads(EXAMPLE_MEASUREMENT) | {"input": "http://a.example/😀" + "a" * 99_000})
    answer = v2.infer(capped, "binary", v2.measurements(*[row] * 600), outputs=["result"])
    assert answer.status == 413 and "results are too large" in answer.error
    assert memory(capped, "VmHWM") < CAP


def test_work_holds_its_room_until_it_ends(stack, tmp_path):
    command = [sys.executable, "-P", "-c", WAITS_FOR_A_FILE, "transformer", "--history", "none"]
    flags = ("--predictor_host", stack["predictor"].grpc, "--max_bytes_in_flight", 1_000_000)
    large, many = v2.measurements(EXAMPLE_MEASUREMENT + " " * 600_000), v2.measurements(*["{}"] * 200)
    with services.Service(command, *flags, env={"GO": str(tmp_path / "go")}) as service:
        assert v2.infer(service.wait_ready(), "binary", large, timeout=2).status == 504
        assert [v2.infer(service, "binary", inputs).status for inputs in (large, many)] == [429, 429]
        (tmp_path / "go").touch()
        wait_until(lambda: v2.infer(service, "binary", large).status == 200, "room")
        service.wait_metric("blocksight_bytes_in_flight", 0)
