"""The raw form of a tensor, which the binary REST extension and gRPC share."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from blocksight.core.errors import InvalidInputError
from blocksight.core.schema import FEATURE_NAMES, STATUS_FEATURE, Tensors
from blocksight.serving.inference import Buffer, Elements, Output

DTYPES: Mapping[str, np.dtype[Any]] = {"FP32": np.dtype("<f4"), "INT64": np.dtype("<i8")}

_DATATYPES = {dtype: datatype for datatype, dtype in DTYPES.items()}
_ITEM_SIZES = {datatype: dtype.itemsize for datatype, dtype in DTYPES.items()}
_FLOAT_FEATURES = tuple(name for name in FEATURE_NAMES if name != STATUS_FEATURE)
_LENGTH = struct.Struct("<I")


def read_raw(name: str, datatype: str, count: int, raw: Buffer) -> Buffer | Elements:
    """Check that `raw` holds exactly `count` elements. Nothing is copied."""
    if datatype == "BYTES":
        return _split_elements(name, count, memoryview(raw))
    if len(raw) != (size := count * _ITEM_SIZES[datatype]):
        raise InvalidInputError(f"tensor '{name}' has {len(raw)} bytes of data, but its shape needs {size}")
    return raw


def _split_elements(name: str, count: int, raw: memoryview) -> Elements:
    elements = []
    end = 0
    for index in range(count):
        start = end + _LENGTH.size
        if start > len(raw) or (end := start + _LENGTH.unpack_from(raw, end)[0]) > len(raw):
            raise InvalidInputError(f"tensor '{name}' is cut short in element {index} of {count}")
        elements.append(raw[start:end])
    if end != len(raw):
        raise InvalidInputError(f"tensor '{name}' has {len(raw) - end} bytes after its {count} elements")
    return elements


def feature_tensors(buffers: Mapping[str, Buffer], rows: int) -> Tensors:
    raw = b"".join([buffers[name] for name in _FLOAT_FEATURES])
    floats = np.ndarray((len(_FLOAT_FEATURES), rows, 1), np.float32, raw)
    if (infinite := np.isinf(floats)).any():
        name = _FLOAT_FEATURES[infinite.nonzero()[0][0]]
        raise InvalidInputError(f"tensor '{name}' holds an infinite number; a missing value is NaN")
    status = np.ndarray((rows, 1), np.int64, bytes(buffers[STATUS_FEATURE]))
    return dict(zip(_FLOAT_FEATURES, floats, strict=True)) | {STATUS_FEATURE: status}


def pack_numbers(name: str, datatype: str, count: int, values: Sequence[Any]) -> bytes:
    check_count(name, count, len(values))
    try:
        return struct.pack(f"<{count}{'f' if datatype == 'FP32' else 'q'}", *values)
    except (OverflowError, struct.error):
        raise InvalidInputError(f"tensor '{name}' holds a number outside the range of {datatype}") from None


def check_count(name: str, count: int, found: int) -> None:
    if found != count:
        raise InvalidInputError(f"tensor '{name}' has {found} elements, but its shape needs {count}")


def describe(tensor: Output) -> tuple[str, tuple[int, ...]]:
    """The datatype and the shape."""
    if isinstance(tensor, np.ndarray):
        return _DATATYPES[tensor.dtype], tensor.shape
    return "BYTES", (len(tensor),)


def write_raw(tensor: Output) -> bytes:
    if isinstance(tensor, np.ndarray):
        return tensor.tobytes()
    return b"".join([part for element in tensor for part in (_LENGTH.pack(len(element)), element)])
