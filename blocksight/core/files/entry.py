"""What reading a file yields."""

import msgspec

MAX_ROW_BYTES = 128 * 1024 * 1024


class Entry(msgspec.Struct, frozen=True, gc=False):
    """One row of a file. Whether it is a measurement is for the pipeline to say."""

    document: bytes
    measurement_uid: str | None
    """From the row's name in a tar."""
    source: str
    place: str
    refusal: str | None = None
    """Why the row was not read, if it is past a limit. The document is then `{}`."""


class Damage(msgspec.Struct, frozen=True, gc=False):
    """Where a file could not be read, and why. The rows before that place have been yielded."""

    source: str
    place: str
    cause: str

    def __str__(self) -> str:
        return ": ".join(part for part in (self.source, self.place, self.cause) if part)


class Skipped(msgspec.Struct, frozen=True, gc=False):
    """A file of a folder or tar that holds no JSON, and whose name promises none."""

    source: str


class BrokenStreamError(Exception):
    """The bytes cannot be read any further. The message quotes none of them."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place


class CutJsonError(BrokenStreamError):
    def __init__(self, line: int) -> None:
        super().__init__("the JSON is cut short", f"line {line}")


class NotJsonError(BrokenStreamError):
    """The stream holds something else altogether."""
