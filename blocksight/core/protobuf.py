"""Message classes from what `protoc --descriptor_set_out` wrote."""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory


def load_messages(descriptors: Path) -> dict[str, Any]:
    """By full name, in a pool of their own.

    A `_pb2` module would use the default pool, where kserve, tritonclient and onnx put the same names.
    """
    files = descriptor_pb2.FileDescriptorSet.FromString(descriptors.read_bytes()).file
    return dict(message_factory.GetMessages(files))
