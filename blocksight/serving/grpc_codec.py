"""Inference requests and replies as gRPC messages, with raw or typed contents."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from google.protobuf.message import DecodeError

from blocksight.core.errors import InvalidInputError, ModelError, TooLargeError
from blocksight.serving import messages
from blocksight.serving.contract import MAX_TENSORS, Contract, Declared, check_id
from blocksight.serving.grpc_views import take_fields
from blocksight.serving.inference import DecodedRequest, Elements, Output, Reply
from blocksight.serving.replies import read_output
from blocksight.serving.tensors import check_count, describe, pack_numbers, read_raw, write_raw

CONTENT_FIELDS = {"FP32": "fp32_contents", "INT64": "int64_contents", "BYTES": "bytes_contents"}

_PARSE_WHOLE_BELOW = 1 << 16
_INPUTS, _RAW_INPUT_CONTENTS, _CONTENTS, _BYTES_CONTENTS = 5, 7, 5, 8
_MAX_FIELDS = 1024
_MAX_CACHED_BYTES = 2048


def parse(kind: Any, data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise InvalidInputError("the message is not valid protobuf for this method") from None


def largest_request(contract: Contract) -> float:
    """No valid request is longer. Refusing one that is saves its memory, which gRPC takes three times."""
    if any(spec.datatype == "BYTES" for each in contract.signatures for spec in each.inputs):
        return math.inf
    return 2 * _max_parsed_bytes(contract.max_rows)


def _max_parsed_bytes(max_rows: int) -> int:
    return (1 << 20) + 128 * max_rows


def decode_request(data: bytes, contract: Contract) -> DecodedRequest:
    elements: dict[int, Elements] = {}
    if len(data) < _PARSE_WHOLE_BELOW:
        message = parse(messages.ModelInferRequest, data)
        raws = message.raw_input_contents[:]
    else:
        message, raws, elements = _parse_in_place(data, contract.max_rows)
    if max(len(message.inputs), len(message.outputs)) > MAX_TENSORS:
        raise InvalidInputError(f"the request names more than {MAX_TENSORS} inputs or outputs")
    inputs = tuple(message.inputs[:])
    cacheable = raws and sum(map(len, inputs)) <= _MAX_CACHED_BYTES
    declared, contents = (_read_inputs_cached if cacheable else _read_inputs)(inputs)
    signature, rows = contract.check(declared)

    values: dict[str, Any] = {}
    if raws and len(raws) != len(inputs):
        last = f"; input '{declared[len(raws)][0]}' has none" if len(raws) < len(inputs) else ""
        raise InvalidInputError(f"there are {len(raws)} raw_input_contents for {len(inputs)} inputs{last}")
    for index, (name, datatype, _) in enumerate(declared):
        if not raws:
            values[name] = _read_typed(name, datatype, rows, contents[index], elements.get(index))
        elif contents[index] or elements.get(index):
            raise InvalidInputError(f"input '{name}' has both contents and raw_input_contents")
        else:
            values[name] = read_raw(name, datatype, rows, raws[index])

    outputs = signature.select_outputs([output.name for output in message.outputs[:]])
    timeout = None
    if parameter := message.parameters.get("timeout"):  # In microseconds, as Triton has it.
        timeout = max(parameter.int64_param, parameter.uint64_param) / 1e6 or None
    request_id = check_id(message.id)
    return DecodedRequest(
        signature, rows, values, outputs, (), request_id, message.model_name, message.model_version, timeout
    )


def _read_inputs(encoded: tuple[bytes, ...]) -> tuple[tuple[Declared, ...], list[dict[str, Any]]]:
    """What each input declares, and its typed contents by field."""
    tensors = [parse(messages.InferTensor, each) for each in encoded]
    declared = tuple([(tensor.name, tensor.datatype, tuple(tensor.shape[:8])) for tensor in tensors])
    return declared, [
        {field.name: values for field, values in each.contents.ListFields()} for each in tensors
    ]


# Beside raw contents, the inputs are the same bytes in every request with as many rows.
_read_inputs_cached = lru_cache(maxsize=512)(_read_inputs)


def _read_typed(
    name: str, datatype: str, rows: int, contents: dict[str, Any], elements: Elements | None
) -> Any:
    expected = CONTENT_FIELDS[datatype]
    given = [*contents, "bytes_contents"] if elements else contents
    if wrong := [field for field in given if field != expected]:
        raise InvalidInputError(
            f"input '{name}' is {datatype}, so its data goes in {expected}, not {wrong[0]}"
        )
    values = elements or contents.get(expected, ())
    check_count(name, rows, len(values))
    return values[:] if datatype == "BYTES" else pack_numbers(name, datatype, rows, values[:])


def _parse_in_place(data: bytes, max_rows: int) -> tuple[Any, list[memoryview], dict[int, Elements]]:
    """Take the bulk of a large request as views, and leave protobuf only the small remainder to copy."""
    (inputs, raws), rest = take_fields(data, (_INPUTS, _RAW_INPUT_CONTENTS), _MAX_FIELDS)
    if len(inputs) > MAX_TENSORS:
        raise InvalidInputError(f"the request names more than {MAX_TENSORS} inputs or outputs")
    elements: dict[int, Elements] = {}
    small: list[Sequence[memoryview]] = []
    for index, tensor in enumerate(inputs):
        (all_contents,), kept = take_fields(tensor, (_CONTENTS,), MAX_TENSORS)
        parts = [take_fields(contents, (_BYTES_CONTENTS,), max_rows + 1) for contents in all_contents]
        if parts and not any(numbers for _, numbers in parts):
            elements[index] = [element for (found,), _ in parts for element in found]
        small.append(kept if index in elements else [tensor])
    # Parsed numbers and names take many times their size on the wire.
    if sum(len(part) for fields in (rest, *small) for part in fields) > _max_parsed_bytes(max_rows):
        raise TooLargeError(f"the request holds more typed contents or parameters than {max_rows} rows need")
    message = parse(messages.ModelInferRequest, b"".join(rest))
    message.inputs.extend(map(b"".join, small))
    return message, raws, elements


def encode_reply(model_name: str, request: DecodedRequest, reply: Reply) -> bytes:
    tensors = [reply.outputs[name] for name in request.outputs]
    declared = tuple([(name, *describe(reply.outputs[name])) for name in request.outputs])
    rest = messages.ModelInferResponse(id=request.id, raw_output_contents=map(write_raw, tensors))
    # Two messages joined are one with the fields of both, so the part that repeats is encoded once.
    return _reply_head(model_name, reply.model_version, declared) + bytes(rest.SerializeToString())


@lru_cache(maxsize=512)
def _reply_head(model_name: str, version: str, declared: tuple[Declared, ...]) -> bytes:
    head = messages.ModelInferResponse(
        model_name=model_name, model_version=version, outputs=_entries(declared)
    )
    return bytes(head.SerializeToString())


def encode_request(
    model_name: str,
    tensors: Mapping[str, Output],
    outputs: Sequence[str],
    version: str = "",
    request_id: str = "",
) -> bytes:
    declared = [(name, *describe(tensor)) for name, tensor in tensors.items()]
    message = messages.ModelInferRequest(
        model_name=model_name,
        model_version=version,
        id=request_id,
        inputs=[entry.SerializeToString() for entry in _entries(declared)],
        outputs=[{"name": name} for name in outputs],
        raw_input_contents=map(write_raw, tensors.values()),
    )
    return bytes(message.SerializeToString())


def decode_reply(data: bytes) -> Reply:
    try:
        message = messages.ModelInferResponse.FromString(data)
    except DecodeError:
        raise ModelError("the server's reply is not a v2 inference response") from None
    raws = message.raw_output_contents[:]
    outputs = {}
    for index, tensor in enumerate(message.outputs):
        field = CONTENT_FIELDS.get(tensor.datatype, "bytes_contents")
        contents = raws[index] if index < len(raws) else getattr(tensor.contents, field)[:]
        outputs[tensor.name] = read_output(tensor.name, tensor.datatype, tensor.shape[:], contents)
    return Reply(message.model_version, outputs)


def _entries(declared: Sequence[Declared]) -> list[Any]:
    return [
        messages.InferTensor(name=name, datatype=datatype, shape=shape) for name, datatype, shape in declared
    ]
