"""KServe's v1 `:predict` and `:explain`, which take raw measurements."""

import asyncio
import gzip
import json
import subprocess
import sys

import jsonschema
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blocksight.core.errors import InvalidInputError, UnavailableError
from blocksight.serving.contract import RESULT_FIELD_OUTPUTS
from blocksight.serving.settings import ServerSettings
from blocksight.serving.v1_codec import decode_instances
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_transformer.example import EXAMPLE_MEASUREMENT
from blocksight_transformer.explain.explanation import explain_row
from blocksight_transformer.pipeline import Pipeline
from blocksight_transformer.remote_explanation import explain_remotely
from support import v2

PREDICT, EXPLAIN = (f"/v1/models/{v2.MODEL}:{verb}" for verb in ("predict", "explain"))
NETWORK = {"probe_network_name": "Réseau", "resolver_asn": "AS64501"}
RUN = {"test_start_time": "2024-05-01 10:00:00"}
ROW = json.dumps(json.loads(EXAMPLE_MEASUREMENT) | NETWORK | RUN, ensure_ascii=False)
PRETTY = json.dumps(json.loads(ROW), indent=1)
INPUT_LINE = PRETTY.partition('"input"')[0].count("\n") + 1
LIMITS = ServerSettings(max_rows=5)
DEEP = '{"test_keys": ' + "[" * 100_000 + "]" * 100_000 + "}"
JSON = st.recursive(
    st.none() | st.integers() | st.text('[]{}",\\é'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('[}"\\'), inner, max_size=3),
)


@pytest.fixture
def front(stack):
    return stack["grpc-hop"]


def post(service, path, body, headers=None):
    status, _, reply = service.request(
        "POST", path, body.encode() if isinstance(body, str) else body, headers
    )
    return status, json.loads(reply)


def instances(*rows):
    return f'{{"instances": [{",".join(rows)}]}}'


def test_every_route_and_protocol_gives_the_same_whole_result(transformer):
    (result,) = post(transformer, PREDICT, ROW)[1]["predictions"]
    added = {name: result[name] or "" for name in RESULT_FIELD_OUTPUTS}
    assert result["verdict"] == "blocked" and NETWORK.items() <= added.items()
    assert all(added[name] for name in ("rule", "decided_by", "run_id", "extent", "address", "failure"))
    assert result == msgspec.to_builtins(Pipeline().classify([ROW], OnnxRunner())[0])
    assert post(transformer, EXPLAIN, ROW)[1]["explanations"][0]["result"] == result
    for encoding in v2.ENCODINGS:
        outputs = v2.infer(transformer, encoding, v2.measurements(ROW), outputs=["result", *added]).outputs
        assert json.loads(outputs.pop("result")[0]) == result
        assert {name: texts[0] for name, texts in outputs.items()} == added


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "body",
    [ROW, PRETTY, f"[{PRETTY}]", f"\r\n{ROW}\r\n", instances(ROW), instances(json.dumps(ROW))],
    ids=["bare", "pretty", "array", "line", "list", "text"],
)
def test_a_body_is_read_however_it_was_saved(front, body, encoding):
    expected = post(front, PREDICT, ROW)
    assert post(front, PREDICT, body.encode(encoding)) == expected
    for headers in ({"Content-Encoding": "gzip"}, {}):
        assert post(front, PREDICT, gzip.compress(body.encode(encoding)), headers) == expected


@pytest.mark.parametrize("cut", range(3))
def test_a_cut_line_is_one_error_row_that_names_its_line(front, cut):
    lines = [ROW[:-40] if number == cut else ROW for number in range(3)]
    status, reply = post(front, PREDICT, "\r\n".join(lines))
    error = reply["predictions"].pop(cut)
    assert status == 200 and [row["verdict"] for row in reply["predictions"]] == ["blocked"] * 2
    assert error["verdict"] == "error" and f"line {cut + 1}" in error["reason"].lower()


def test_lines_may_have_a_key_named_instances(front):
    rows = post(front, PREDICT, f'{ROW}\n{ROW[:-1]}, "annotations": {{"instances": 2}}}}')[1]["predictions"]
    assert [row["verdict"] for row in rows] == ["blocked"] * 2


def test_a_gzip_file_that_curl_has_changed_gets_advice(front):
    answer = v2.send_rest(front, gzip.compress(ROW.encode())[:-20], path=PREDICT)
    assert answer.status == 400 and "--data-binary" in answer.error


def test_a_row_past_the_limit_is_read_if_a_page_is_what_makes_it_large(front):
    page = json.dumps({"body": "é\\" * 3_000_000})
    with_page, with_numbers = (f'{ROW[:-1]}, "extra": {x}}}' for x in (page, f"[{'1234567,' * 2_200_000}0]"))
    first, second = post(front, PREDICT, instances(with_page, with_numbers))[1]["predictions"]
    assert first == post(front, PREDICT, ROW)[1]["predictions"][0]
    assert second["verdict"] == "error" and "16 MiB" in second["reason"]


@pytest.mark.parametrize("path", [PREDICT, EXPLAIN])
@pytest.mark.parametrize(
    "bad",
    [b"null", b"7", b'"text"', b"[]", b'{"test_keys": NaN}', b'"\xff\\ud800"', DEEP.encode()],
    ids=lambda row: str(row[:20]),
)
def test_one_bad_row_spares_its_batch(front, path, bad):
    status, reply = post(front, path, instances(ROW, "BAD", ROW).encode().replace(b"BAD", bad))
    (rows,) = reply.values()
    assert (status, [row.get("result", row)["verdict"] for row in rows]) == (
        200,
        ["blocked", "error", "blocked"],
    )


@pytest.mark.parametrize(
    ("body", "status", "advice"),
    [
        ("", 400, "empty"),
        ("PK\x03\x04", 400, "nor JSON in gzip"),
        (" https://explorer.ooni.org/m/20241107\n", 400, "download the measurement's JSON"),
        (PRETTY.replace('"input"', "input"), 400, f"at line {INPUT_LINE};"),
        (instances(PRETTY.replace('"input"', "input")), 400, f"at line {INPUT_LINE}, column 2;"),
        (instances(ROW, "\n" + ROW)[:-9], 400, "ends too soon at line 2"),
        ("{}\n" * 10_001, 413, "10000"),
        ('{"instances": {}}', 400, "instances"),
        ('{"instance": []}', 400, "neither"),
        ('{"inputs": []}', 400, "/infer"),
        ("[" * 100_000, 400, "instances"),
        (instances(*["0"] * 10_001), 413, "10000"),
    ],
    ids=range(12),
)
def test_a_wrong_body_gets_advice(front, body, status, advice):
    answer = v2.send_rest(front, body.encode(), path=PREDICT)
    assert answer.status == status and advice in answer.error and "news.example" not in answer.error


def test_empty_batches_wrong_names_and_wrong_methods(stack, front):
    assert post(front, PREDICT, instances()) == (200, {"predictions": []})
    assert post(front, EXPLAIN + "/", instances()) == (200, {"explanations": []})
    assert post(front, "/v1/models/other:predict", ROW)[0] == post(stack["predictor"], PREDICT, ROW)[0] == 404
    assert front.status(PREDICT) == 405 and front.status("/v1/models/other") == 404


@pytest.mark.parametrize("body", [ROW, "\ufeff" + ROW, instances(ROW)], ids=["bare", "marked", "list"])
def test_a_raw_measurement_at_infer_is_pointed_to_predict(service, body):
    answer = v2.send_rest(service, body.encode())
    assert answer.status == 400 and PREDICT in answer.error


@pytest.mark.parametrize("path", [PREDICT, EXPLAIN])
def test_the_openapi_example_fits_its_schema(front, path):
    operation = json.loads(front.request("GET", "/openapi.json")[2])["paths"][path]["post"]
    reply = post(front, path, json.dumps(operation["requestBody"]["content"]["application/json"]["example"]))
    jsonschema.validate(reply[1], operation["responses"]["200"]["content"]["application/json"]["schema"])


def test_v1_is_counted_and_an_explanations_mixtures_are_not(stack, transformer):
    predictor = stack["predictor"]
    version = post(transformer, PREDICT, ROW)[1]["predictions"][0]["model_version"]

    def counts():
        return np.array(
            [
                transformer.metric("blocksight_requests_total", protocol="rest", outcome="ok"),
                transformer.metric("blocksight_rows_total"),
                transformer.metric("blocksight_verdicts_total", verdict="blocked"),
                transformer.metric("blocksight_model_verdicts_total", verdict="error", model_version=version),
                transformer.metric("blocksight_model_score_count", model_version=version),
                predictor.metric("blocksight_score_count"),
            ]
        )

    for path, seen_by_predictor in ((PREDICT, 3), (EXPLAIN, 0)):
        before = counts()
        post(transformer, path, instances(ROW, ROW, "null"))
        assert (counts() - before).tolist() == [1, 3, 2, 1, 2, seen_by_predictor]


def test_kserves_own_v1_client(front):
    program = """
import asyncio, json, sys
from kserve import InferenceRESTClient, RESTConfig

async def main(url, name, row):
    async with InferenceRESTClient(RESTConfig(protocol="v1")) as client:
        assert await client.is_server_live(url) and await client.is_model_ready(url, name)
        print((await client.infer(url, {"instances": [row]}, name))["predictions"][0]["verdict"])
        print((await client.explain(url, name, {"instances": [row]}))["explanations"][0]["result"]["verdict"])

asyncio.run(main(*json.load(sys.stdin)))
"""
    given = json.dumps([front.url, v2.MODEL, json.loads(ROW)])
    assert subprocess.check_output([sys.executable, "-c", program], input=given, text=True) == "blocked\n" * 2


def test_an_explanation_comes_from_one_model_in_requests_that_fit():
    pipeline, runner = Pipeline(), OnnxRunner()
    row = pipeline.featurize(pipeline.examine([ROW], describe=True))
    (result,) = pipeline.conclude(row, runner.run(row.tensors)).results
    local = explain_row(row.rows[0], result, row.features[0], runner)

    def explain(other_versions):
        async def score(tensors):
            assert len(tensors["http_status_code"]) == 1
            return runner.run(tensors)._replace(model_version=next(other_versions, runner.version))

        return asyncio.run(explain_remotely(row, pipeline, score, max_rows=1))[0]

    remote = explain(iter(["canary"]))
    assert remote.result == local.result and remote.hops == local.hops != []
    assert [each.moved for each in remote.contributions] == pytest.approx(
        [each.moved for each in local.contributions], abs=1e-6
    )
    with pytest.raises(UnavailableError):
        explain(map(str, range(10**6)))


@given(st.lists(JSON.filter(lambda row: not isinstance(row, str)), max_size=4), st.integers(0, 4))
def test_rows_come_out_as_they_went_in_beside_one_that_is_too_deep(rows, position):
    texts = [json.dumps(row) for row in rows]
    texts.insert(position, "[" * 5000 + "]" * 5000)
    body = bytearray(b" " * (65536 - 20 * position) + instances(*texts).encode())
    assert [bytes(row).decode() for row in decode_instances(body, LIMITS).documents] == texts


@given(st.integers(0, 60), st.binary(max_size=4))
def test_a_damaged_body_is_read_or_refused(place, junk):
    body = instances('{"a": [1, "b\\""]}', "null", '"c"').encode()
    try:
        rows = decode_instances(bytearray(body[:place] + junk + body[place + 1 :]), LIMITS).documents
    except InvalidInputError as error:
        assert "instances" in str(error)
    else:
        assert len(rows) <= 5
