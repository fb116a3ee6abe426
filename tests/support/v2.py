"""A v2 client that sends exactly what it is told, right or wrong. It shares no code with the product."""

import json
import struct
from dataclasses import dataclass, field, replace

import grpc
import numpy as np
from tritonclient.grpc import service_pb2, service_pb2_grpc

MODEL = "censorship-classifier"
INFER = f"/v2/models/{MODEL}/infer"
NAMES = [
    *("dns_nxdomain", "dns_resolver_mismatch", "tcp_connect_failed", "tls_cert_invalid", "http_status_code"),
    *("body_similarity_score", "rtt_percentile_50", "rtt_percentile_95", "control_delta_ms"),
    *("probe_asn_seen_before", "country_block_rate_7d", "domain_block_rate_30d"),
]
ENCODINGS = ("json", "binary", "grpc", "grpc-typed")
PROTOCOLS = ("binary", "grpc")

OK = (200, "OK")
INVALID = (400, "INVALID_ARGUMENT")
UNAUTHENTICATED = (401, "UNAUTHENTICATED")
NOT_FOUND = (404, "NOT_FOUND")
TOO_LARGE = (413, "RESOURCE_EXHAUSTED")
OVERLOADED = (429, "RESOURCE_EXHAUSTED")
INTERNAL = (500, "INTERNAL")
UNAVAILABLE = (503, "UNAVAILABLE")
DEADLINE = (504, "DEADLINE_EXCEEDED")

_DTYPES = {"FP32": "<f4", "FP64": "<f8", "INT64": "<i8"}
_CONTENTS = {"FP32": "fp32", "FP64": "fp64", "INT64": "int64", "BYTES": "bytes"}


@dataclass(frozen=True)
class Tensor:
    name: str
    datatype: str
    shape: list
    values: list

    def raw(self):
        if self.datatype == "BYTES":
            return b"".join(struct.pack("<I", len(value)) + value for value in self.values)
        return np.array(self.values, _DTYPES[self.datatype]).tobytes()


@dataclass
class Answer:
    status: int | str
    error: str = ""
    outputs: dict = field(default_factory=dict)
    version: str = ""
    id: str = ""
    headers: dict = field(default_factory=dict)


def features(rows=2, first=None):
    """`first` sets the first feature's values, which the test models hand back as the score."""
    tensors = [
        Tensor(name, "INT64", [rows, 1], [200] * rows)
        if name == "http_status_code"
        else Tensor(name, "FP32", [rows, 1], [(row + column) % 2 * 1.0 for row in range(rows)])
        for column, name in enumerate(NAMES)
    ]
    return tensors if first is None else changed(tensors, NAMES[0], values=first)


def measurements(*documents):
    encoded = [document.encode() if isinstance(document, str) else document for document in documents]
    return [Tensor("measurement", "BYTES", [len(encoded)], encoded)]


def changed(tensors, which, **changes):
    return [replace(tensor, **changes) if tensor.name == which else tensor for tensor in tensors]


def rest_request(tensors, binary=False, **envelope):
    """Return the body and the headers."""
    inputs = [{"name": each.name, "datatype": each.datatype, "shape": each.shape} for each in tensors]
    for entry, tensor in zip(inputs, tensors, strict=True):
        if binary:
            entry["parameters"] = {"binary_data_size": len(tensor.raw())}
        else:
            entry["data"] = [value.decode() if isinstance(value, bytes) else value for value in tensor.values]
    if not binary:
        return json.dumps({"inputs": inputs, **envelope}).encode(), {}
    text = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}, **envelope}).encode()
    return b"".join([text, *map(Tensor.raw, tensors)]), {"Inference-Header-Content-Length": str(len(text))}


def grpc_request(tensors, typed=False, **fields):
    request = service_pb2.ModelInferRequest(**{"model_name": MODEL, **fields})
    for tensor in tensors:
        entry = request.inputs.add(name=tensor.name, datatype=tensor.datatype, shape=tensor.shape)
        if typed:
            getattr(entry.contents, f"{_CONTENTS[tensor.datatype]}_contents").extend(tensor.values)
        else:
            request.raw_input_contents.append(tensor.raw())
    return request


def channel(service):
    options = [("grpc.max_receive_message_length", -1), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(service.grpc, options)


def stub(open_channel):
    return service_pb2_grpc.GRPCInferenceServiceStub(open_channel)


def infer(
    service, encoding, tensors, *, model=MODEL, version="", outputs=(), headers=None, timeout=None, id=""
):
    requested = [{"name": name} for name in outputs]
    if encoding.startswith("grpc"):
        fields = {"model_name": model, "model_version": version, "outputs": requested, "id": id}
        return send_grpc(service, grpc_request(tensors, encoding == "grpc-typed", **fields), headers, timeout)
    envelope = {name: value for name, value in (("outputs", requested), ("id", id)) if value}
    body, own_headers = rest_request(tensors, encoding == "binary", **envelope)
    if timeout:
        own_headers["grpc-timeout"] = f"{round(timeout * 1000)}m"
    path = f"/v2/models/{model}{f'/versions/{version}' if version else ''}/infer"
    return send_rest(service, body, {**own_headers, **(headers or {})}, path)


def send_rest(service, body, headers=None, path=INFER):
    status, reply_headers, content = service.request("POST", path, body, headers)
    position = int(reply_headers.get("Inference-Header-Content-Length", len(content)))
    reply = json.loads(content[:position])
    if status != 200:
        assert list(reply) == ["error"]
        return Answer(status, reply["error"], headers=reply_headers)
    outputs = {}
    for output in reply["outputs"]:
        if "data" in output:
            data = np.array(output["data"], _DTYPES.get(output["datatype"], object))
        else:
            size = output["parameters"]["binary_data_size"]
            data = _from_raw(output["datatype"], content[position : (position := position + size)])
        outputs[output["name"]] = data.reshape(output["shape"])
    assert position == len(content)
    return Answer(200, "", outputs, reply["model_version"], reply.get("id", ""), reply_headers)


def send_grpc(service, request, headers=None, timeout=None):
    data = request if isinstance(request, bytes) else request.SerializeToString()
    with channel(service) as open_channel:
        method = open_channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        try:
            reply = method(data, timeout or 90, tuple((headers or {}).items()))
        except grpc.RpcError as error:
            return Answer(error.code().name, error.details())
    reply = service_pb2.ModelInferResponse.FromString(reply)
    outputs = {
        output.name: _from_raw(output.datatype, raw).reshape(output.shape)
        for output, raw in zip(reply.outputs, reply.raw_output_contents, strict=True)
    }
    return Answer("OK", "", outputs, reply.model_version, reply.id)


def _from_raw(datatype, raw):
    if datatype != "BYTES":
        return np.frombuffer(raw, _DTYPES[datatype])
    texts, end = [], 0
    while end < len(raw):
        start = end + 4
        end = start + int.from_bytes(raw[end:start], "little")
        texts.append(raw[start:end].decode())
    return np.array(texts, object)
