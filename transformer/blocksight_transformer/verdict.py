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


def rule_verdict(finding: Finding) -> Verdict:
    """The verdict of the evidence alone, with no model: the baseline that a model has to beat."""
    return finding.verdict


def decide(finding: Finding, label: int, probability: float) -> Decision:
    """Join the evidence with the model's label and probability."""
    verdict = rule_verdict(finding)
    if finding.probability is not None:
        blocked = verdict == "blocked"
        mechanism = str(finding.mechanism) if blocked else ""
        return Decision(verdict, mechanism, f"{finding.reason}.", int(blocked), finding.probability, "rule")
    if label != 1 and verdict == "blocked":
        reason = f"{finding.reason}, but that is too weak to call blocking."
        return Decision("unknown", "", reason, label, probability, "model")
    if label != 1:
        return Decision(verdict, "", f"{finding.reason}.", label, probability, "model")
    if finding.mechanism:
        return Decision("blocked", str(finding.mechanism), f"{finding.reason}.", label, probability, "model")
    # A claim of blocking that nothing in the measurement backs could not be published.
    reason = f"{finding.reason}, yet the model scores it as blocked."
    return Decision("unknown", "", reason, label, probability, "rule")
