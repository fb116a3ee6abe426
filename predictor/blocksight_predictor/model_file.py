"""Finding a model file, and checking it against the contract."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from blocksight.core import model_metadata as keys
from blocksight.core.errors import ModelError
from blocksight.core.protobuf import load_messages
from blocksight.core.schema import FEATURE_NAMES, TensorSpec

BUNDLED_MODEL = Path(__file__).parent / "model" / "model.onnx"

_DATATYPES = {"tensor(float)": "FP32", "tensor(int64)": "INT64"}
# ONNX Runtime does not report opsets, and the images hold no `onnx`.
_ModelProto = load_messages(Path(__file__).with_name("opsets.binpb"))["ModelProto"]
_CONVERT_OPSET = (
    'python -c "import onnx, sys; onnx.save(onnx.version_converter.convert_version('
    f'onnx.load(sys.argv[1]), {keys.TARGET_OPSET}), sys.argv[1])" FILE'
)
_SCALER_HINT = (
    "If the pipeline scales its inputs for trees, it is better to export it again without the scaler: "
    "that raises the opset, and an exported scaler changes some labels"
)


def find_model(path: Path | None) -> Path:
    """Resolve a file, a folder that holds `model.onnx` or one other `.onnx` file, or None."""
    if path is None:
        return BUNDLED_MODEL
    if not path.is_dir():
        return path
    if (path / BUNDLED_MODEL.name).exists():
        return path / BUNDLED_MODEL.name
    found = sorted(file for file in path.glob("*.onnx") if not file.name.startswith("."))
    if not found:
        raise ModelError(f"{path} holds no .onnx file")
    if len(found) > 1:
        raise ModelError(f"{path} holds {len(found)} .onnx files and none is named {BUNDLED_MODEL.name}")
    return found[0]


def check_opset(content: bytes) -> None:
    try:
        opsets = {entry.domain: entry.version for entry in _ModelProto.FromString(content).opset_import}
    except DecodeError:
        raise ModelError("it is not an ONNX model, or it is cut short") from None
    if not (opset := opsets.get("") or opsets.get("ai.onnx")):
        raise ModelError("it is not an ONNX model, or it declares no opset for the default domain")
    if opset not in keys.SUPPORTED_OPSETS:
        raise ModelError(
            f"it has opset {opset}, and only opsets {keys.SUPPORTED_OPSETS[0]} to {keys.TARGET_OPSET} load. "
            f"Convert the file in place, with the onnx package installed: {_CONVERT_OPSET}"
            + (f". {_SCALER_HINT}" if opset < keys.TARGET_OPSET else "")
        )


def check_metadata(metadata: Mapping[str, str]) -> None:
    format_version = metadata.get(keys.FORMAT_VERSION_KEY, "1")
    if format_version not in map(str, range(1, keys.FORMAT_VERSION + 1)):
        raise ModelError(
            f"it has format version {format_version!r} and this blocksight reads up to "
            f"{keys.FORMAT_VERSION}: upgrade blocksight"
        )
    for key in (keys.VERSION_KEY, keys.FEATURE_COUNT_KEY, keys.OPSET_KEY):
        if not metadata.get(key):
            raise ModelError(f"its metadata lacks {key}; add it with onnx.helper.set_model_props")
    if (count := metadata[keys.FEATURE_COUNT_KEY]) != str(len(FEATURE_NAMES)):
        raise ModelError(f"its {keys.FEATURE_COUNT_KEY} is {count!r}, not {len(FEATURE_NAMES)}")
    if (opset := metadata[keys.OPSET_KEY]) not in map(str, keys.SUPPORTED_OPSETS):
        raise ModelError(f"its {keys.OPSET_KEY} is {opset!r}, which is not a supported opset")


def read_threshold(metadata: Mapping[str, str]) -> float | None:
    if (text := metadata.get(keys.THRESHOLD_KEY)) is None:
        return None
    try:
        threshold = float(text)
    except ValueError:
        threshold = math.nan
    if not 0 <= threshold <= 1:
        raise ModelError(f"its {keys.THRESHOLD_KEY} is {text!r}, not a number from 0 to 1")
    return threshold


def check_tensors(kind: str, declared: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
    """Compare a session's inputs or outputs with the contract's."""
    by_name = {tensor.name: tensor for tensor in declared}
    for spec in specs:
        if (tensor := by_name.pop(spec.name, None)) is None:
            raise ModelError(f"it lacks the {kind} '{spec.name}'")
        if (datatype := _DATATYPES.get(tensor.type, tensor.type)) != spec.datatype:
            hint = "; export it without ZipMap" if "map" in datatype else ""
            raise ModelError(f"its {kind} '{spec.name}' is {datatype}, not {spec.datatype}{hint}")
        shape = [size if isinstance(size, int) else -1 for size in tensor.shape]
        if shape != list(spec.shape):
            raise ModelError(f"its {kind} '{spec.name}' has shape {shape}, not {list(spec.shape)}")
    if by_name and kind == "input":
        raise ModelError(f"it has the unknown input {next(iter(by_name))!r}")
