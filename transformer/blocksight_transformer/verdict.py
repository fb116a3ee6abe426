"""The model or a rule decides whether a row is blocked; the evidence says how, or why not."""

from typing import Literal, NamedTuple

from blocksight.core.result import Verdict
from blocksight_transformer.observation import Finding


class Decision(NamedTuple):
    verdict: Verdict
    mechanism: str
    reason: str
    label: int
    probability: float
    decided_by: Literal["model", "rule"]


def decide(finding: Finding, label: int, probability: float, precedent: str = "") -> Decision:
    """Join the evidence with the model's label and probability."""
    verdict, mechanism, reason = finding.verdict, str(finding.mechanism), finding.reason
    if finding.probability is not None:
        blocked = verdict == "blocked"
        mechanism = mechanism if blocked else ""
        return Decision(verdict, mechanism, f"{reason}.", int(blocked), finding.probability, "rule")
    if label != 1 and verdict == "blocked":
        reason = f"{reason}, but that is too weak to call blocking."
        return Decision("unknown", "", reason, label, probability, "model")
    if label != 1:
        return Decision(verdict, "", f"{reason}.", label, probability, "model")
    if verdict == "blocked":
        return Decision(verdict, mechanism, f"{reason}.", label, probability, "model")
    if precedent:
        reason = f"{reason}. This row alone cannot tell, but history shows that {precedent}."
        return Decision("blocked", mechanism, reason, label, probability, "model")
    # A claim of blocking that neither the row nor its history backs could not be published.
    reason = f"{reason}, yet the model scores it as blocked."
    return Decision("unknown", "", reason, label, probability, "rule")
