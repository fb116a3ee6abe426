"""How often, in which direction and on what evidence the shadow model disagrees with the live one."""

import numpy as np
from numpy.typing import NDArray

from blocksight.core.runner import Scores
from blocksight.core.schema import FEATURE_NAMES, STATUS_FEATURE, FeatureMatrix
from blocksight.serving.metrics import Metrics
from blocksight.serving.server_metrics import BatchHistogram
from blocksight_predictor.shadow_process import ShadowAnswer

_VERSIONS = ("model_version", "shadow_version")
_DIFFERENCES = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5)
_EVIDENCE = ("dns", "tcp", "tls", "http", "none")


class ShadowMetrics:
    def __init__(self, metrics: Metrics) -> None:
        self._component = metrics.component
        reasons = ("busy", "failed", "no_model")
        self.dropped = metrics.counters("shadow_dropped_rows", "Rows not compared.", "reason", reasons)
        self.loads = metrics.counters("shadow_model_loads", "Model files tried.", "outcome", ("ok", "failed"))
        self._info = metrics.gauge_family("shadow_model_info", "The shadow model in use.", "shadow_version")
        self._rows = metrics.counter_family("shadow_rows", "Rows compared.", *_VERSIONS, "outcome")
        self._disagreements = metrics.counter_family(
            "shadow_disagreements", "Rows that the two models label differently.", *_VERSIONS, "evidence"
        )
        self._difference = BatchHistogram(
            metrics, "shadow_score_difference", "The gap between the probabilities.", _DIFFERENCES, *_VERSIONS
        )

    def loaded(self, version: str) -> None:
        self.loads["ok"].inc()
        self._info.clear()
        self._info.labels(self._component, version).set(1)

    def compare(self, features: FeatureMatrix, live: Scores, shadow: ShadowAnswer) -> None:
        versions = (live.model_version, shadow.version)
        live_blocks, shadow_blocks = live.label == 1, np.array(shadow.labels) == 1
        # The transformer sends an unreadable row with every feature missing, and ignores its score.
        counted = np.isnan(features).sum(axis=1) < len(FEATURE_NAMES) - 1
        counted |= features[:, FEATURE_NAMES.index(STATUS_FEATURE)] != 0
        differ = counted & (live_blocks != shadow_blocks)
        outcomes = {
            "agree": counted & ~differ,
            "only_live_blocks": differ & live_blocks,
            "only_shadow_blocks": differ & shadow_blocks,
        }
        for outcome, rows in outcomes.items():
            self._rows.labels(self._component, *versions, outcome).inc(int(rows.sum()))
        layers = np.bincount(_first_failing_layer(features[differ]), minlength=len(_EVIDENCE))
        for evidence, count in zip(_EVIDENCE, layers.tolist(), strict=True):
            self._disagreements.labels(self._component, *versions, evidence).inc(count)
        gaps = np.abs(live.probabilities[:, 1] - np.array(shadow.probabilities, np.float32))
        self._difference.observe_all(gaps[counted], *versions)


def _first_failing_layer(features: FeatureMatrix) -> NDArray[np.int64]:
    """For each row, a position in `_EVIDENCE`."""
    column = dict(zip(FEATURE_NAMES, features.T, strict=True))
    status = column[STATUS_FEATURE]
    faults = [
        (column["dns_nxdomain"] > 0) | (column["dns_resolver_mismatch"] > 0),
        column["tcp_connect_failed"] > 0,
        column["tls_cert_invalid"] > 0,
        (status == 0) | (status >= 400) | (column["body_similarity_score"] < 0.5),
    ]
    return np.select(faults, range(len(faults)), len(faults))
