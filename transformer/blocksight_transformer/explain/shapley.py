"""Each feature's exact share of a model's score, for any model."""

import math

import msgspec
import numpy as np

from blocksight.core.runner import Scores
from blocksight.core.schema import FEATURE_NAMES, STATUS_FEATURE, FeatureMatrix, to_tensors

# The first six features, in the order in which a probe meets their layers.
_DENIED, _MISMATCH, _TCP, _TLS, _STATUS, _PAGE = range(6)
_FIRST_RATE = FEATURE_NAMES.index("country_block_rate_7d")
_ROUNDING = 1e-5

# A page that loads over verified TLS just as for the control, with no timings and no history.
_CLEAN_LOAD = dict.fromkeys(FEATURE_NAMES[:_STATUS], 0.0) | {STATUS_FEATURE: 200.0, FEATURE_NAMES[_PAGE]: 1.0}
BASELINE = np.array([_CLEAN_LOAD.get(name, math.nan) for name in FEATURE_NAMES], np.float32)


class Contribution(msgspec.Struct, frozen=True):
    feature: str
    value: float
    baseline: float
    moved: float
    """The Shapley value: this feature's share of the probability less the baseline's."""
    note: str = ""
    """Why a feature that differs from its baseline has no share of its own."""


class Mixtures:
    """Every mixture of a row's features with the baseline's. Score `tensors`, then call `share_out`.

    A denied name leaves no connect, status or page. Such features change only together with their cause,
    which gets their share.
    """

    def __init__(self, features: FeatureMatrix, mechanism: str = "") -> None:
        self._features = features
        # A feature at its baseline moves nothing, and leaving it out halves the mixtures.
        differs = (features != BASELINE) & ~(np.isnan(features) & np.isnan(BASELINE))
        causes = _causes(features, mechanism)
        later = range(max(*causes, _MISMATCH) + 1, _PAGE + 1) if causes else ()
        effects = [column for column in later if differs[column]]
        self._notes = dict.fromkeys(effects, f"counted with {FEATURE_NAMES[causes[0]]}") if causes else {}
        differs[causes], differs[effects] = True, False
        self._players = np.flatnonzero(differs)
        count = len(self._players)
        self._members = (np.arange(1 << count)[:, np.newaxis] >> np.arange(count) & 1).astype(bool)
        from_row = np.zeros((1 << count, len(FEATURE_NAMES)), bool)
        from_row[:, self._players] = self._members
        from_row[:, effects] = from_row[:, causes].any(axis=1, keepdims=True)
        self.tensors = to_tensors(np.where(from_row, features, BASELINE))

    def share_out(self, scores: Scores, probability: float | None = None) -> tuple[float, list[Contribution]]:
        """The baseline's probability, and each feature's share of the row's `probability` beyond it."""
        players, notes = self._players, self._notes
        if probability is not None and abs(scores.probabilities[-1, 1] - probability) > _ROUNDING:
            # `Batch.tensors` hid the rates. They are the last players, so the first mixtures lack them.
            hidden = players >= _FIRST_RATE
            notes = notes | dict.fromkeys(
                players[hidden].tolist(), "set aside: it does not speak for a block"
            )
            players = players[~hidden]
        count = len(players)
        members, blocked = self._members[: 1 << count], scores.probabilities[:, 1].astype(float)
        weights = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
        sizes = members.sum(axis=1)
        moves = np.zeros(len(FEATURE_NAMES))
        for player, column in enumerate(players):
            without = np.flatnonzero(~members[:, player])
            moves[column] = weights[sizes[without]] @ (blocked[without | 1 << player] - blocked[without])
        lines = zip(FEATURE_NAMES, self._features.tolist(), BASELINE.tolist(), moves.tolist(), strict=True)
        return float(blocked[0]), [Contribution(*line, notes.get(at, "")) for at, line in enumerate(lines)]


def _causes(features: FeatureMatrix, mechanism: str) -> list[int]:
    """The features of the layer at which the path went wrong, if that was before the page."""
    if mechanism.startswith("dns."):
        return [column for column in (_DENIED, _MISMATCH) if features[column] > 0] or [_MISMATCH]
    if features[_STATUS]:
        return []
    return [next((column for column in (_DENIED, _TCP, _TLS) if features[column] > 0), _STATUS)]
