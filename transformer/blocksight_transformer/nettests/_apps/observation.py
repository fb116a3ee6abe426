"""The observation that carries an app's finding."""

import hashlib
from math import nan

import msgspec

from blocksight.core.schema import EVIDENCE_FEATURES, STATUS_FEATURE
from blocksight_transformer.measurement import Measurement
from blocksight_transformer.observation import Finding, Observation

_NO_FEATURES = tuple(0.0 if name == STATUS_FEATURE else nan for name in EVIDENCE_FEATURES)


def app_observation(
    measurement: Measurement,
    app: str,
    finding: Finding,
    features: tuple[float, ...] = _NO_FEATURES,
) -> Observation:
    """History describes sites, so an app's row neither adds to it nor reads it."""
    subject = measurement.subject(app)
    named = (
        measurement.test_name,
        subject.run_id,
        measurement.measurement_start_time,
        measurement.probe_cc,
        measurement.probe_asn,
        measurement.test_runtime,
        finding.reason,
    )
    identity = hashlib.blake2b(msgspec.json.encode(named), digest_size=8).digest()
    return Observation(subject, identity, features, finding, in_history=False)
