"""Open Inference Protocol requests and replies, in its three encodings."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tritonclient.grpc import service_pb2
from tritonclient.utils import deserialize_bytes_tensor, np_to_triton_dtype, triton_to_np_dtype

from benchmarks.load.connection import Body, Reply
from benchmarks.load.grpc import length_prefixed
from benchmarks.load.rest import request_head
from blocksight.core.schema import MODEL_NAME, Tensors

Encoding = Literal["JSON", "binary", "gRPC"]
ENCODINGS: tuple[Encoding, ...] = ("JSON", "binary", "gRPC")


class Request(NamedTuple):
    head: bytes
    body: Body


def json_request(path: str, document: object) -> Request:
    body = json.dumps(document, separators=(",", ":"), default=bytes.decode).encode()
    headers = {"content-type": "application/json", "content-length": len(body)}
    return Request(request_head("POST", path, headers), body)


def encode(
    encoding: Encoding, tensors: Tensors, model: str = MODEL_NAME, outputs: Sequence[str] = ()
) -> Request:
    path = f"/v2/models/{model}/infer"
    inputs = [
        {"name": name, "datatype": np_to_triton_dtype(tensor.dtype), "shape": tensor.shape}
        for name, tensor in tensors.items()
    ]
    asked = {"outputs": [{"name": name} for name in outputs]} if outputs else {}
    if encoding == "JSON":
        data = [tensor.ravel().tolist() for tensor in tensors.values()]
        inputs = [{**spec, "data": values} for spec, values in zip(inputs, data, strict=True)]
        return json_request(path, {"inputs": inputs, **asked})
    raws = [_raw(tensor) for tensor in tensors.values()]
    if encoding == "gRPC":
        message = service_pb2.ModelInferRequest(
            model_name=model, inputs=inputs, raw_input_contents=raws, **asked
        )
        return Request(b"", length_prefixed(message.SerializeToString()))
    for spec, raw in zip(inputs, raws, strict=True):
        spec["parameters"] = {"binary_data_size": len(raw)}
    header = json_request(path, {"inputs": inputs, "parameters": {"binary_data_output": True}, **asked}).body
    body = b"".join([header, *raws])
    headers = {
        "content-type": "application/octet-stream",
        "content-length": len(body),
        "inference-header-content-length": len(header),
    }
    return Request(request_head("POST", path, headers), body)


def decode(encoding: Encoding, reply: Reply) -> Mapping[str, NDArray[Any]]:
    """The reply's outputs by name, each flat."""
    if encoding == "gRPC":
        message = service_pb2.ModelInferResponse.FromString(reply.body)
        if not message.raw_output_contents:
            return {output.name: np.array(output.contents.ListFields()[0][1]) for output in message.outputs}
        pairs = zip(message.outputs, message.raw_output_contents, strict=True)
        return {output.name: _from_raw(output.datatype, raw) for output, raw in pairs}
    position = reply.json_length or len(reply.body)
    outputs = {}
    for output in json.loads(reply.body[:position])["outputs"]:
        if size := (output.get("parameters") or {}).get("binary_data_size"):
            outputs[output["name"]] = _from_raw(output["datatype"], reply.body[position : position + size])
            position += size
        else:
            outputs[output["name"]] = np.array(output["data"]).ravel()
    return outputs


def _raw(tensor: NDArray[Any]) -> bytes:
    if tensor.dtype != object:
        return tensor.tobytes()
    return b"".join(part for element in tensor for part in (len(element).to_bytes(4, "little"), element))


def _from_raw(datatype: str, raw: bytes) -> NDArray[Any]:
    if datatype == "BYTES":
        return np.asarray(deserialize_bytes_tensor(raw))
    return np.frombuffer(raw, triton_to_np_dtype(datatype))
