"""The rules that decide an app's verdict, and the observation that carries one."""

import hashlib
from enum import Enum
from math import nan

import msgspec

from blocksight.core.schema import EVIDENCE_FEATURES, STATUS_FEATURE
from blocksight_transformer.measurement import Measurement
from blocksight_transformer.observation import Finding, Observation, Signal

_NO_FEATURES = tuple(0.0 if name == STATUS_FEATURE else nan for name in EVIDENCE_FEATURES)


class AppRule(Enum):
    """An id, a verdict and a probability. That only ranks the evidence: too few labels exist to fit it."""

    ANSWERED = "app.answered", Signal.LOADED, 0.02
    CONNECTED = "app.connected", Signal.LOADED, 0.1
    OUTAGE = "app.outage", Signal.FAILS_FOR_ALL, 0.05
    UNTESTED = "app.untested", Signal.INCONCLUSIVE, 0.1
    OFFLINE = "app.offline", Signal.INCONCLUSIVE, 0.1
    PORTAL = "app.portal", Signal.INCONCLUSIVE, 0.1
    LONE_FAILURE = "app.lone_failure", Signal.INCONCLUSIVE, 0.3
    PARTLY = "app.partly", Signal.INCONCLUSIVE, 0.4
    SILENCE = "app.silence", Signal.DIVERGED, 0.7
    FAILED = "app.failed", Signal.DIVERGED, 0.85
    TAMPERED = "app.tampered", Signal.DIVERGED, 0.95

    BOOTSTRAPPED = "bootstrap.done", Signal.LOADED, 0.02
    NOT_STARTED = "bootstrap.not_started", Signal.INCONCLUSIVE, 0.1
    TUNNEL_UNUSED = "bootstrap.unused", Signal.INCONCLUSIVE, 0.2
    TIMED_OUT = "bootstrap.timeout", Signal.INCONCLUSIVE, 0.3
    PROXY_STALLED = "bootstrap.no_proxy", Signal.DIVERGED, 0.6
    STALLED = "bootstrap.stalled", Signal.DIVERGED, 0.8

    def __init__(self, name: str, signal: Signal, probability: float) -> None:
        self.id = name
        self.signal = signal
        self.probability = probability

    def finding(self, reason: str, mechanism: str = "") -> Finding:
        return Finding(self.signal, reason, mechanism, self.id, self.probability)


def app_observation(
    measurement: Measurement, app: str, finding: Finding, features: tuple[float, ...] = _NO_FEATURES
) -> Observation:
    """History describes sites, so an app's row neither adds to it nor reads it."""
    named = (
        measurement.test_name,
        measurement.report_id,
        measurement.measurement_start_time,
        measurement.probe_cc,
        measurement.probe_asn,
        measurement.test_runtime,
        finding.reason,
    )
    identity = hashlib.blake2b(msgspec.json.encode(named), digest_size=8).digest()
    return Observation(measurement.subject(app), identity, features, finding, in_history=False)
