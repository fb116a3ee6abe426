"""Which tensors a model takes and gives, and the check of a request against that."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from blocksight.core.errors import InvalidInputError, TooLargeError
from blocksight.core.result import Result
from blocksight.core.schema import FEATURE_INPUTS, FEATURE_NAMES, SCORE_OUTPUTS, TensorSpec

MAX_TENSORS = 32
MAX_ID_LENGTH = 1024
MAX_ROW_BYTES = 16 << 20
"""Reading a row can take six times its size. The largest real one that we have is under 4 MB."""

Declared = tuple[str, str, tuple[int, ...]]
"""The name, datatype and shape that a request gives for an input."""


class NotTensorsError(InvalidInputError):
    """The body holds other JSON where v2 has tensors, which is most often a raw measurement."""


@dataclass(frozen=True)
class Signature:
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    default_outputs: tuple[str, ...]
    unlisted_outputs: tuple[str, ...] = ()

    def select_outputs(self, requested: Sequence[str]) -> Sequence[str]:
        if not requested:
            return self.default_outputs
        known = [spec.name for spec in self.outputs]
        for index, name in enumerate(requested):
            if name not in known and name not in self.unlisted_outputs:
                raise InvalidInputError(
                    f"unknown output {quoted(name)}; these inputs give {', '.join(known)}"
                )
            if name in requested[:index]:
                raise InvalidInputError(f"output '{name}' is requested twice")
        return requested


FEATURES = Signature(FEATURE_INPUTS, SCORE_OUTPUTS, tuple(spec.name for spec in SCORE_OUTPUTS))

MEASUREMENT_INPUT = "measurement"
RESULT_OUTPUT = "result"
RESULT_FIELD_OUTPUTS = Result.__struct_fields__[Result.__struct_fields__.index("test_name") :]
_TEXT_OUTPUTS = ("verdict", "mechanism", "reason")
MEASUREMENTS = Signature(
    inputs=(TensorSpec(MEASUREMENT_INPUT, "BYTES", (-1,)),),
    outputs=(
        *SCORE_OUTPUTS,
        *(TensorSpec(name, "BYTES", (-1,)) for name in _TEXT_OUTPUTS),
        TensorSpec("features", "FP32", (-1, len(FEATURE_NAMES))),
    ),
    default_outputs=(*FEATURES.default_outputs, *_TEXT_OUTPUTS),
    unlisted_outputs=(RESULT_OUTPUT, *RESULT_FIELD_OUTPUTS),
)


class Contract:
    """The signatures that a service accepts, the first being the one it advertises, and its limits."""

    def __init__(self, signatures: Sequence[Signature], max_rows: int, max_json_depth: int) -> None:
        self.signatures = signatures
        self.max_rows = max_rows
        self.max_json_depth = max_json_depth
        # Callers repeat a few shapes, and only what passes is kept.
        self.check = lru_cache(maxsize=512)(self._check)

    def _check(self, declared: tuple[Declared, ...]) -> tuple[Signature, int]:
        """Return the signature that the inputs meet, and their row count."""
        names = [name for name, _, _ in declared]
        signature = next(
            (each for each in self.signatures if any(spec.name in names for spec in each.inputs)),
            self.signatures[0],
        )
        datatypes = {spec.name: spec.datatype for spec in signature.inputs}
        missing = ", ".join(f"'{name}'" for name in datatypes if name not in names)
        for index, (name, datatype, shape) in enumerate(declared):
            if name not in datatypes:
                hint = f"; missing input {missing}" if missing else ""
                raise InvalidInputError(f"unknown input {quoted(name)}{hint}")
            if name in names[:index]:
                raise InvalidInputError(f"input '{name}' is given twice")
            if datatype != datatypes[name]:
                raise InvalidInputError(
                    f"input '{name}' has datatype {quoted(datatype)}, not {datatypes[name]}"
                )
            if not shape or shape[0] < 0 or shape[1:] not in ((), (1,)):
                raise InvalidInputError(
                    f"input '{name}' has shape {list(shape[:8])}, not [rows] or [rows, 1]"
                )
            if shape[0] > self.max_rows:
                raise TooLargeError(f"input '{name}' has {shape[0]} rows; the limit is {self.max_rows}")
        if missing:
            raise InvalidInputError(f"missing input {missing}")
        counts = [shape[0] for _, _, shape in declared]
        rows = max(counts, key=counts.count)
        for name, count in zip(names, counts, strict=True):
            if count != rows:
                raise InvalidInputError(
                    f"input '{name}' has {count} rows, but '{names[counts.index(rows)]}' has {rows}"
                )
        return signature, rows


def quoted(name: str) -> str:
    """A caller's name for something, made short and printable for an error message."""
    return ascii(name if len(name) <= 48 else f"{name[:48]}...")


def check_id(request_id: str) -> str:
    if len(request_id) > MAX_ID_LENGTH:
        raise InvalidInputError(f"the request's id is longer than {MAX_ID_LENGTH} characters")
    return request_id
