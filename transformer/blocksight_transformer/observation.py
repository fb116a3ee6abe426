"""What is kept of a measurement once it has been read: small, picklable, and free of bodies."""

from typing import Literal

import msgspec

from blocksight.core.mechanisms import Mechanism
from blocksight.core.result import Extent, Subject, Verdict
from blocksight_transformer.rules import Decider, Rule, rows


class Finding(msgspec.Struct, frozen=True, gc=False):
    """A rule that applies to a row, with that row's evidence. `Result` describes the last six fields."""

    rule: Rule
    reason: str
    failure: Mechanism | None = None
    """What went wrong for the probe, whoever caused it, if the rule itself names no mechanism."""
    settled: bool = False
    """The features do not show this row's evidence, so a rule whose decider is `EITHER` decides."""
    sender_unknown: bool = False
    """Nothing shows that the site sent the answer, so a rule's `ok` falls to `unknown`."""
    may_be_notice: bool = False
    """A censor may have sent the page, so history can settle the row."""
    extent: Extent = "full"
    address: str | None = None
    certificate_issuer: str | None = None
    redirect_host: str | None = None
    page_template: str | None = None
    fingerprint: str | None = None

    @property
    def verdict(self) -> Verdict:
        """Of the evidence alone: what history counts, and the baseline that a model has to beat."""
        return "unknown" if self.sender_unknown else self.rule.verdict

    @property
    def mechanism(self) -> Mechanism | Literal[""]:
        """What the row is blocked by, if it is blocked."""
        return self.rule.mechanism or self.failure or ""

    @property
    def probability(self) -> float | None:
        """The rule's, if it decides this row."""
        decider = self.rule.decider
        return self.rule.probability if decider is Decider.RULE or self.settled else None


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
    """What earlier releases stored in place of `content_identity`. It rests on `report_id` too."""
    features: tuple[float, ...]
    """In the order of `EVIDENCE_FEATURES`."""
    finding: Finding
    in_history: bool = True
    """False for a row that neither adds to history nor reads it, such as an app's."""
    precedent: str = ""
    """What history says for a block, in words; set on a failure that one row cannot settle."""
    hops: tuple[HopView, ...] = ()
    """Filled only for an explanation."""
    content_identity: bytes = b""
    """Eight bytes that are equal for two copies or uploads of a measurement. Empty: use `identity`."""


class Unreadable(msgspec.Struct, frozen=True, gc=False):
    subject: Subject
    cause: str
    other_test: bool = False

    @property
    def rule(self) -> str:
        return (rows.OTHER_TEST if self.other_test else rows.UNREADABLE).id


Row = Observation | Unreadable
