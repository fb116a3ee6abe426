"""A client's reading of a reply, which may come from any v2 server."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from blocksight.core.errors import BlocksightError, InvalidInputError, ModelError
from blocksight.core.runner import Scores
from blocksight.core.scores import check_scores
from blocksight.serving import outcomes
from blocksight.serving.inference import Buffer, Output, Reply
from blocksight.serving.tensors import DTYPES, read_raw


class _RestOutput(msgspec.Struct):
    name: str
    datatype: str
    shape: list[int]
    parameters: dict[str, Any] | None = None
    data: list[Any] | None = None


class _RestReply(msgspec.Struct):
    outputs: list[_RestOutput]
    model_version: str | None = None


def read_rest_reply(body: bytes, json_length: str | None) -> Reply:
    try:
        position = int(json_length or len(body))
        reply = msgspec.json.decode(body[:position], type=_RestReply)
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise ModelError("the server's reply is not a v2 inference response") from None
    outputs = {}
    for output in reply.outputs:
        data: Buffer | list[Any] = output.data or []
        if isinstance(size := (output.parameters or {}).get("binary_data_size"), int):
            data = body[position : (position := position + size)]
        outputs[output.name] = read_output(output.name, output.datatype, output.shape, data)
    return Reply(reply.model_version or "", outputs)


def read_output(name: str, datatype: str, shape: Sequence[int], data: Buffer | list[Any]) -> Output:
    try:
        if datatype == "BYTES":
            if isinstance(data, list):
                return [text.encode() if isinstance(text, str) else text for text in data]
            return [bytes(element) for element in read_raw(name, datatype, math.prod(shape), data)]
        dtype = DTYPES[datatype]
        return (np.array(data, dtype) if isinstance(data, list) else np.frombuffer(data, dtype)).reshape(
            shape
        )
    except (KeyError, ValueError, TypeError, OverflowError, InvalidInputError):
        raise ModelError(f"the server's output {name!r} does not fit its datatype and shape") from None


def read_scores(reply: Reply, rows: int) -> Scores:
    tensors: list[Any] = [reply.outputs.get(name) for name in ("label", "probabilities")]
    for name, tensor, datatype in zip(("label", "probabilities"), tensors, ("INT64", "FP32"), strict=True):
        if tensor is not None and getattr(tensor, "dtype", None) != DTYPES[datatype]:
            raise ModelError(f"the model's output '{name}' is not {datatype}")
    return check_scores(Scores(tensors[0], tensors[1], reply.model_version), rows)


def read_rest_error(status: int, body: bytes) -> BlocksightError:
    try:
        message = str(msgspec.json.decode(body)["error"])
    except (ValueError, msgspec.DecodeError, KeyError, TypeError, RecursionError):
        message = f"the server answered with status {status}"
    return outcomes.error_for_http(status, printable(message))


def printable(message: str) -> str:
    """Another server's words, fit for a terminal."""
    return "".join(character if character.isprintable() else " " for character in message[:500])
