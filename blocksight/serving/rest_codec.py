"""Inference requests and replies as REST bodies: JSON, with the binary tensor extension."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Raw

from blocksight.core import json_text
from blocksight.core.errors import InvalidInputError
from blocksight.serving import json_depth
from blocksight.serving.contract import (
    MAX_ID_LENGTH,
    MAX_TENSORS,
    Contract,
    Declared,
    NotTensorsError,
    check_id,
    quoted,
)
from blocksight.serving.inference import Buffer, DecodedRequest, Output, Reply
from blocksight.serving.json_data import read_data
from blocksight.serving.tensors import describe, read_raw, write_raw

JSON_LENGTH_HEADER = "inference-header-content-length"


class _Parameters(msgspec.Struct, gc=False):
    binary_data_size: Annotated[int, msgspec.Meta(ge=0)] | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False
    timeout: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    """In microseconds, as Triton has it."""


class _Input(msgspec.Struct, gc=False):
    name: Raw
    datatype: Raw = Raw(b'""')
    shape: Raw = Raw()
    parameters: _Parameters | None = None
    data: Raw = Raw()


class _Output(msgspec.Struct, gc=False):
    name: Raw
    parameters: _Parameters | None = None


def _short_array(item: type) -> Any:
    """An array that the decoder gives up on past `MAX_TENSORS`, where a list would grow to millions."""
    slots: Any = [(f"item{index}", item, None) for index in range(MAX_TENSORS)]
    return msgspec.defstruct("Tensors", slots, array_like=True, forbid_unknown_fields=True, gc=False)


_Inputs, _Outputs = _short_array(_Input), _short_array(_Output)


class _Envelope(msgspec.Struct, gc=False):
    inputs: _Inputs  # type: ignore[valid-type]
    outputs: _Outputs | None = None  # type: ignore[valid-type]
    id: Raw = Raw(b"null")
    parameters: _Parameters | None = None


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_TEXT: msgspec.json.Decoder[str | None] = msgspec.json.Decoder(str | None)
_MAX_VALUE_BYTES = 12 * MAX_ID_LENGTH + 2  # An escaped character takes up to 12.
_NO_PARAMETERS = _Parameters()
_encode = msgspec.json.Encoder().encode


def decode_request(body: Buffer, json_length: int | None, contract: Contract) -> DecodedRequest:
    if json_length is None:
        json_length = len(body)
    elif json_length > len(body):
        raise InvalidInputError(f"Inference-Header-Content-Length is more than the body's {len(body)} bytes")
    text, envelope = _decode_envelope(body if json_length == len(body) else body[:json_length], contract)
    inputs: list[_Input] = _items(envelope.inputs)
    json_depth.check_depth(text, (tensor.data for tensor in inputs if tensor.data), contract.max_json_depth)
    declared = tuple(
        [_declared(_short(each.name), _short(each.datatype), _short(each.shape)) for each in inputs]
    )
    signature, rows = contract.check(declared)

    values: dict[str, Any] = {}
    view, position = memoryview(body), json_length
    for tensor, (name, datatype, shape) in zip(inputs, declared, strict=True):
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            if not tensor.data:
                raise InvalidInputError(f"input '{name}' has neither data nor a binary_data_size")
            values[name] = read_data(name, datatype, shape, tensor.data)
            continue
        if tensor.data and tensor.data != Raw(b"null"):
            raise InvalidInputError(f"input '{name}' has both data and a binary_data_size")
        if position + size > len(body):
            raise InvalidInputError(
                f"the binary data of input '{name}' is cut short: {len(body) - position} of {size} bytes"
            )
        values[name] = read_raw(name, datatype, rows, view[position : position + size])
        position += size
    if position != len(body):
        raise InvalidInputError(f"{len(body) - position} trailing bytes follow input '{declared[-1][0]}'")

    parameters = envelope.parameters or _NO_PARAMETERS
    requested: list[_Output] = _items(envelope.outputs) if envelope.outputs else []
    outputs = signature.select_outputs(
        [_text(_short(output.name), "an output's name") for output in requested]
    )
    binary = outputs if parameters.binary_data_output else ()
    if requested:
        binary = [
            name for name, each in zip(outputs, requested, strict=True) if _wants_binary(each, parameters)
        ]
    timeout = parameters.timeout / 1e6 or None
    return DecodedRequest(
        signature,
        rows,
        values,
        outputs,
        binary,
        check_id(_text(_short(envelope.id), "the id")),
        timeout=timeout,
    )


def _decode_envelope(text: Buffer, contract: Contract) -> tuple[Buffer, _Envelope]:
    try:
        try:
            return text, _ENVELOPE.decode(text)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeDecodeError):
            text = json_text.repair(text, infinity=b"1e99")  # Too large, so its refusal names the tensor.
            return text, _ENVELOPE.decode(text)
    except msgspec.ValidationError as error:
        kind = InvalidInputError if "`$.inputs[" in str(error) else NotTensorsError
        raise kind(f"the body is not a v2 inference request: {error}") from None
    except msgspec.DecodeError as error:
        raise InvalidInputError(
            f"the body is not valid JSON: {json_text.by_line(error, bytes(text))}"
        ) from None
    except RecursionError:
        raise json_depth.too_deep(contract.max_json_depth) from None


def _items(array: msgspec.Struct) -> list[Any]:
    return list(filter(None, msgspec.structs.astuple(array)))


def _short(value: Raw) -> bytes:
    """The decoder would make a string of any length, at up to four times its size."""
    if len(value) > _MAX_VALUE_BYTES:
        raise InvalidInputError(f"the id, a name or a shape is longer than {MAX_ID_LENGTH} characters")
    return bytes(value)


def _text(value: bytes, what: str) -> str:
    try:
        return _TEXT.decode(value) or ""
    except UnicodeDecodeError:
        return _text(json_text.repair(value), what)
    except msgspec.DecodeError:
        raise InvalidInputError(f"{what} must be a string") from None


@lru_cache(maxsize=512)
def _declared(name: bytes, datatype: bytes, shape: bytes) -> Declared:
    text = _text(name, "an input's name")
    try:
        sizes = msgspec.json.decode(shape, type=tuple[int, ...])
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InvalidInputError(f"input {quoted(text)} needs a shape of [rows] or [rows, 1]") from None
    return text, _text(datatype, f"the datatype of input {quoted(text)}"), sizes[:8]


def _wants_binary(output: _Output, request_parameters: _Parameters) -> bool:
    own = output.parameters.binary_data if output.parameters else None
    return request_parameters.binary_data_output if own is None else own


def encode_reply(model_name: str, request: DecodedRequest, reply: Reply) -> tuple[bytes, int | None]:
    """Return the body, and the length of its JSON if binary data follows that."""
    envelope = {"model_name": model_name, "model_version": reply.model_version}
    if request.id:
        envelope["id"] = request.id
    tensors = {name: reply.outputs[name] for name in request.outputs}
    return _encode_body(envelope, "outputs", tensors, request.binary_outputs)


def encode_request(
    tensors: Mapping[str, Output], outputs: Sequence[str], request_id: str = ""
) -> tuple[bytes, dict[str, str]]:
    """Return the body and the headers of a request that is binary both ways."""
    envelope = {"outputs": [{"name": name, "parameters": {"binary_data": True}} for name in outputs]}
    identified = {"id": request_id} if request_id else {}
    body, json_length = _encode_body({**envelope, **identified}, "inputs", tensors, list(tensors))
    return body, {"content-type": "application/octet-stream", JSON_LENGTH_HEADER: str(json_length)}


def _encode_body(
    envelope: Mapping[str, Any], key: str, tensors: Mapping[str, Output], binary: Sequence[str]
) -> tuple[bytes, int | None]:
    entries, raws = [], []
    for name, tensor in tensors.items():
        datatype, shape = describe(tensor)
        entry: dict[str, Any] = {"name": name, "datatype": datatype, "shape": shape}
        if name in binary:
            raws.append(write_raw(tensor))
            entry["parameters"] = {"binary_data_size": len(raws[-1])}
        elif isinstance(tensor, np.ndarray):
            entry["data"] = tensor.ravel().tolist()  # NaN is written as null.
        else:
            entry["data"] = [element.decode() for element in tensor]
        entries.append(entry)
    text = _encode({**envelope, key: entries})
    return (b"".join([text, *raws]), len(text)) if raws else (text, None)
