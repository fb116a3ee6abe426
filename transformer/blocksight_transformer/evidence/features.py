"""The nine features that the model gets of one path."""

from math import nan

from blocksight_transformer.evidence.dns import DnsCheck, denial_score
from blocksight_transformer.evidence.failures import CERTIFICATE_FAILURES
from blocksight_transformer.evidence.path import Hop


def evidence_features(
    hops: list[Hop], dns: DnsCheck, similarity: float, timings: tuple[float, float, float]
) -> tuple[float, ...]:
    """In the order of `EVIDENCE_FEATURES`."""
    last = hops[-1]
    return (
        denial_score(hops),
        dns.mismatch,
        _connect_failed(last),
        _certificate_invalid(last),
        float(last.status),
        similarity,
        *timings,
    )


def _connect_failed(hop: Hop) -> float:
    if hop.stop and hop.stop.layer in ("dns", "tcp"):
        return 1.0 if hop.stop.layer == "tcp" else nan
    return 0.0 if hop.status or hop.connects or hop.stop else nan


def _certificate_invalid(hop: Hop) -> float:
    if hop.stop and hop.stop.layer != "http":
        return 1.0 if hop.stop.failure in CERTIFICATE_FAILURES else nan
    if hop.verified:
        return 0.0
    return 0.0 if hop.url.secure and hop.shook_hands else nan
