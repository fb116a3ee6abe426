"""A tensor's `data` in JSON, flat or nested. No decode makes more objects than the shape allows."""

import math
import re
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from blocksight.core.errors import InvalidInputError
from blocksight.serving.contract import NotTensorsError
from blocksight.serving.inference import Elements
from blocksight.serving.json_strings import JsonStrings
from blocksight.serving.tensors import pack_numbers

_FLAT: dict[str, Decoder[Any]] = {"FP32": Decoder(list[float | None]), "INT64": Decoder(list[int])}
_NESTED: dict[str, Decoder[Any]] = {
    "FP32": Decoder(list[tuple[float | None]]),
    "INT64": Decoder(list[tuple[int]]),
}
_NESTED_ELEMENT = Decoder(tuple[Raw])
_STARTS_NESTED = re.compile(rb"\[\s*\[").match


def read_data(name: str, datatype: str, shape: tuple[int, ...], data: Raw) -> bytes | Elements:
    count = shape[0]
    nested = len(shape) == 2 and _STARTS_NESTED(data) is not None
    try:
        if datatype == "BYTES":
            return _read_texts(name, count, nested, data)
        if len(data) > 32 * count + 1024 and (found := bytes(data).count(b",") + 1) > count:
            raise InvalidInputError(f"tensor '{name}' has {found} elements, but its shape needs {count}")
        values = (
            [row[0] for row in _NESTED[datatype].decode(data)] if nested else _FLAT[datatype].decode(data)
        )
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidInputError(
            f"the data of tensor '{name}' is not {datatype} of shape {list(shape)}: {error}"
        ) from None
    try:
        return pack_numbers(name, datatype, count, values)
    except InvalidInputError:  # Quicker than looking for a null first.
        return pack_numbers(name, datatype, count, [math.nan if value is None else value for value in values])


def _read_texts(name: str, count: int, nested: bool, data: Raw) -> Elements:
    elements = JsonStrings()
    for index, element in enumerate(_array_of(count).decode(data)):
        if nested:
            (element,) = _NESTED_ELEMENT.decode(element)
        if memoryview(element)[0] != ord('"'):
            raise NotTensorsError(
                f"element {index} of tensor '{name}' is not a string; send each JSON document as a string"
            )
        elements.append(memoryview(element))
    return elements


@lru_cache(maxsize=32)
def _array_of(count: int) -> Decoder[Any]:
    """Unlike a list, a tuple of fixed length stops the decoder at the first element too many."""
    return Decoder(tuple[(Raw,) * count])  # type: ignore[misc]
