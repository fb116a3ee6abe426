"""What is kept of a measurement once it has been read: small, picklable, and free of bodies."""

from enum import Enum

import msgspec

from blocksight.core.result import Subject


class Signal(Enum):
    """How the probe fared against the control, before the model has a say."""

    LOADED = "loaded"
    FAILS_FOR_ALL = "fails for all"
    DIVERGED = "diverged"
    INCONCLUSIVE = "inconclusive"


class Finding(msgspec.Struct, frozen=True, gc=False):
    signal: Signal
    reason: str
    mechanism: str = ""
    """`layer.how` of whatever went wrong for the probe, reported only if the verdict is `blocked`."""
    rule: str = ""
    """A stable id of the evidence that was found, from the table in docs/features.md."""
    probability: float | None = None
    """Set when the rule decides, and the model is not asked: the signal then gives the verdict."""


class Step(msgspec.Struct, frozen=True):
    layer: str
    probe: str
    control: str = ""


class HopView(msgspec.Struct, frozen=True):
    """One redirect hop of a site, or one endpoint of an app, as an explanation lists it."""

    url: str
    steps: list[Step]


class Observation(msgspec.Struct, frozen=True, gc=False):
    subject: Subject
    identity: bytes
    """Eight bytes that are equal for two copies of a measurement, however they were serialised."""
    features: tuple[float, ...]
    """In the order of `EVIDENCE_FEATURES`."""
    finding: Finding
    in_history: bool = True
    """False for a row that neither adds to history nor reads it, such as an app's."""
    hops: tuple[HopView, ...] = ()
    """Filled only for an explanation."""


class Unreadable(msgspec.Struct, frozen=True, gc=False):
    subject: Subject
    cause: str
    other_test: bool = False

    @property
    def rule(self) -> str:
        return "row.other_test" if self.other_test else "row.unreadable"


Row = Observation | Unreadable
