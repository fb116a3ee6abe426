"""The tensor contract between the transformer, the predictor and the model file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Document = bytes | memoryview | str
"""One raw measurement, as JSON text."""

MODEL_NAME = "censorship-classifier"

STATUS_FEATURE = "http_status_code"
EVIDENCE_FEATURES = (
    "dns_nxdomain",
    "dns_resolver_mismatch",
    "tcp_connect_failed",
    "tls_cert_invalid",
    STATUS_FEATURE,
    "body_similarity_score",
    "rtt_percentile_50",
    "rtt_percentile_95",
    "control_delta_ms",
)
SITE_RATE_FEATURE = "domain_block_rate_30d"
HISTORY_FEATURES = ("probe_asn_seen_before", "country_block_rate_7d", SITE_RATE_FEATURE)
FEATURE_NAMES = EVIDENCE_FEATURES + HISTORY_FEATURES

MOSTLY_BLOCKED = 0.5
"""The rate from which the past speaks for a block."""

FeatureMatrix = NDArray[np.float32]
Tensors = Mapping[str, NDArray[Any]]


class TensorSpec(NamedTuple):
    """A tensor's name, v2 datatype and shape, where -1 stands for the rows."""

    name: str
    datatype: str
    shape: tuple[int, ...]


FEATURE_INPUTS = tuple(
    TensorSpec(name, "INT64" if name == STATUS_FEATURE else "FP32", (-1, 1)) for name in FEATURE_NAMES
)
SCORE_OUTPUTS = (TensorSpec("label", "INT64", (-1,)), TensorSpec("probabilities", "FP32", (-1, 2)))


def to_tensors(features: FeatureMatrix) -> Tensors:
    """Split a [rows, 12] matrix into the model's 12 contiguous [rows, 1] inputs."""
    columns = np.ascontiguousarray(features.T, dtype=np.float32)[:, :, np.newaxis]
    tensors: dict[str, NDArray[Any]] = dict(zip(FEATURE_NAMES, columns, strict=True))
    tensors[STATUS_FEATURE] = tensors[STATUS_FEATURE].astype(np.int64)
    return tensors


def to_matrix(tensors: Tensors) -> FeatureMatrix:
    """The inverse of `to_tensors`."""
    return np.concatenate([tensors[name].T for name in FEATURE_NAMES], dtype=np.float32).T
