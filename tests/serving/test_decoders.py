"""Whatever bytes arrive, a decoder returns a request that fits its signature or raises InvalidInputError."""

import json
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blocksight.core.errors import InvalidInputError, ModelError
from blocksight.serving import grpc_codec, rest_codec
from blocksight.serving.contract import FEATURES, MEASUREMENTS, Contract
from blocksight.serving.grpc_views import take_fields
from blocksight.serving.json_strings import JsonStrings, unquote
from blocksight.serving.replies import read_rest_reply
from blocksight.serving.tensors import feature_tensors
from support import v2

CONTRACT = Contract([MEASUREMENTS, FEATURES], max_rows=1000, max_json_depth=8)
SAMPLES = [v2.features(3), v2.measurements('{"a": "NaN \\" ["}', "")]
TOKENS = [b"NaN", b"null", b"[", b"]", b"{", b'"', b"\\", b"\\ud800", b"-1", b"1e999", b"9" * 30, b"\xff" * 4]

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text('[]{}"\\ Na\ud800', max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text('["\\a', max_size=3), inner, max_size=2)
    ),
    max_leaves=8,
)
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 4), st.sampled_from(TOKENS) | st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)


def encode(encoding, tensors, padding=0):
    """Return the bytes, and the length of their JSON if binary data follows."""
    if encoding.startswith("grpc"):
        request = v2.grpc_request(tensors, encoding == "grpc-typed")
        request.parameters["padding"].string_param = "x" * padding
        return request.SerializeToString(), None
    body, headers = v2.rest_request(tensors, encoding == "binary")
    return body, int(headers["Inference-Header-Content-Length"]) if headers else None


def decode(encoding, data, json_length=None):
    if encoding.startswith("grpc"):
        return grpc_codec.decode_request(data, CONTRACT)
    return rest_codec.decode_request(data, json_length, CONTRACT)


def decode_or_refuse(encoding, data, json_length=None):
    try:
        request = decode(encoding, data, json_length)
        if request.signature is FEATURES:
            tensors = feature_tensors(request.inputs, request.rows)
            assert [tensor.shape for tensor in tensors.values()] == [(request.rows, 1)] * 12
        else:
            read = unquote if isinstance(request.inputs["measurement"], JsonStrings) else bytes
            assert len([read(element) for element in request.inputs["measurement"]]) == request.rows
    except InvalidInputError as error:
        assert len(str(error)) < 600 and str(error).isprintable()


def edited(data, changes):
    for place, removed, inserted in changes:
        position = int(place * len(data))
        data = data[:position] + inserted + data[position + removed :]
    return data


@pytest.mark.parametrize("encoding", v2.ENCODINGS)
@settings(max_examples=300)
@given(tensors=st.sampled_from(SAMPLES), changes=edits, walked=st.booleans())
def test_damaged_requests(encoding, tensors, changes, walked):
    data, json_length = encode(encoding, tensors)
    padding = encode(encoding, [], 70_000)[0] if walked and encoding.startswith("grpc") else b""
    decode_or_refuse(encoding, padding + edited(data, changes), json_length)


@settings(max_examples=300)
@given(
    tensors=st.sampled_from(SAMPLES),
    key=st.sampled_from(["name", "datatype", "shape", "data", "parameters", "inputs", "outputs", "id"]),
    value=json_values,
    outer=st.booleans(),
)
def test_any_json_value_in_any_field(tensors, key, value, outer):
    request = json.loads(encode("json", tensors)[0])
    (request if outer else request["inputs"][0])[key] = value
    decode_or_refuse("json", json.dumps(request).encode())


@pytest.mark.parametrize("encoding", v2.ENCODINGS)
@given(
    values=st.lists(st.floats(width=32, allow_infinity=False), max_size=20),
    padding=st.sampled_from([0, 70_000]),
)
def test_numbers_arrive_unchanged(encoding, values, padding):
    request = decode(encoding, *encode(encoding, v2.features(len(values), first=values), padding))
    tensors = feature_tensors(request.inputs, request.rows)
    np.testing.assert_array_equal(tensors[v2.NAMES[0]].ravel(), np.float32(values))
    assert set(tensors) == set(v2.NAMES) and (tensors["http_status_code"] == 200).all()


@pytest.mark.parametrize("encoding", v2.ENCODINGS)
@given(texts=st.lists(st.text(), max_size=5), padding=st.sampled_from([0, 70_000]))
def test_documents_arrive_unchanged(encoding, texts, padding):
    request = decode(encoding, *encode(encoding, v2.measurements(*texts), padding))
    read = unquote if encoding == "json" else bytes
    assert [read(element).decode() for element in request.inputs["measurement"]] == texts


def test_repairing_nan_leaves_strings_alone():
    text = '[NaN, "NaN", \\ud800 \U0001f600]\\'
    body, _ = v2.rest_request(v2.features(1, first=[float("nan")]), id=text)
    assert decode("json", body).id == text


def depth(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@given(value=json_values, wraps=st.integers(0, 8))
def test_nesting_is_measured_exactly(value, wraps):
    value = json.loads(json.dumps(value), parse_constant=lambda _: 0)
    for _ in range(wraps):
        value = [value]
    body, _ = v2.rest_request(SAMPLES[1], unknown=value)
    if depth(value) + 1 > CONTRACT.max_json_depth:
        with pytest.raises(InvalidInputError, match="nested more than 8"):
            decode("json", body)
    else:
        assert decode("json", body).rows == 2


@pytest.mark.parametrize("encoding", ["binary", "grpc", "grpc-typed"])
def test_large_documents_are_not_copied(encoding):
    data, json_length = encode(encoding, v2.measurements(*[bytes(100_000)] * 3))
    assert all(element.obj is data for element in decode(encoding, data, json_length).inputs["measurement"])


MANY = 1_000_000
BOMBS = {
    "inputs": ("json", b'{"inputs": [' + b'{"name": ""},' * MANY + b'{"name": ""}]}'),
    "shape": ("json", encode("json", v2.changed(SAMPLES[1], "measurement", shape=[1] * MANY))[0]),
    "texts": ("json", encode("json", v2.changed(SAMPLES[1], "measurement", values=[b""] * MANY))[0]),
    "numbers": ("json", encode("json", v2.features(1, first=[0.5] * MANY))[0]),
    "fields": ("grpc", b"\x2a\x00" * MANY),
    "typed": ("grpc", encode("grpc-typed", v2.changed(SAMPLES[1], "measurement", values=[b""] * MANY))[0]),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_million_tiny_elements_never_become_objects(bomb):
    encoding, data = BOMBS[bomb]
    tracemalloc.start()
    try:
        with pytest.raises(InvalidInputError):
            decode(encoding, data)
        assert tracemalloc.get_traced_memory()[1] < 2 * len(data)
    finally:
        tracemalloc.stop()


@given(st.binary(max_size=40))
def test_walking_a_message_accounts_for_every_byte(data):
    with suppress(InvalidInputError):
        assert b"".join(take_fields(data, (), 40)[1]) == data


@pytest.mark.parametrize(
    "proto", ["blocksight/serving/v2.proto", "predictor/blocksight_predictor/opsets.proto"]
)
def test_the_generated_messages_are_current(proto, tmp_path):
    source = Path(__file__).parents[2] / proto
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I", source.parent]
    subprocess.run([*protoc, f"--descriptor_set_out={tmp_path / 'set'}", source.name], check=True)
    assert (tmp_path / "set").read_bytes() == source.with_suffix(".binpb").read_bytes()


@given(changes=edits)
def test_damaged_replies(changes):
    label = {"name": "label", "datatype": "INT64", "shape": [1], "data": [1]}
    with suppress(ModelError):
        read_rest_reply(edited(json.dumps({"outputs": [label]}).encode(), changes), None)
    with suppress(ModelError):
        grpc_codec.decode_reply(edited(b"\x2a\x0c\x0a\x01a\x12\x04FP32\x1a\x01\x01\x32\x04abcd", changes))
