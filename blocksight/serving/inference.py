"""A request and its reply, the same whichever protocol carried them."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from numpy.typing import NDArray

from blocksight.serving.contract import Signature

Buffer = bytes | bytearray | memoryview
Elements = Sequence[bytes | memoryview]
Output = NDArray[Any] | Sequence[bytes]
"""An array, or the elements of a BYTES tensor."""


class DecodedRequest(msgspec.Struct, gc=False):
    """Already checked against its signature."""

    signature: Signature
    rows: int
    inputs: dict[str, Any]
    """For each tensor, a little-endian `Buffer`, or its `Elements` if it is BYTES."""
    outputs: Sequence[str]
    binary_outputs: Sequence[str] = ()
    id: str = ""
    model_name: str = ""
    model_version: str = ""
    timeout: float | None = None


class Instances(msgspec.Struct, gc=False):
    """The rows of a v1 request, unread. Whether each is a measurement is for the pipeline to say."""

    documents: Elements
    lines: Sequence[int] = ()
    """If the body was a file, the line that each row starts on."""
    damage: str | None = None
    """Why that file could not be read to its end."""


class Reply(msgspec.Struct, gc=False):
    model_version: str
    outputs: Mapping[str, Output]
