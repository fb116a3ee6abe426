"""Labelled feature rows, as the trees learn from them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blocksight.core.schema import FeatureMatrix


class Examples(NamedTuple):
    features: FeatureMatrix
    censored: NDArray[np.bool_]
    weights: NDArray[np.float64]
    sites: NDArray[np.str_]

    def take(self, which: NDArray[np.bool_]) -> "Examples":
        return Examples(self.features[which], self.censored[which], self.weights[which], self.sites[which])

    def joined_with(self, other: "Examples") -> "Examples":
        return Examples(
            np.concatenate([self.features, other.features]),
            np.concatenate([self.censored, other.censored]),
            np.concatenate([self.weights, other.weights]),
            np.concatenate([self.sites, other.sites]),
        )

    def class_counts(self) -> dict[str, int]:
        censored = int(self.censored.sum())
        return {"censored": censored, "clean": len(self.censored) - censored}


def weights_at_base_rate(
    censored: NDArray[np.bool_], weights: NDArray[np.float64], base_rate: float
) -> NDArray[np.float64]:
    """Rescale each class, so that the weights sum to 1 and the censored rows hold `base_rate` of it."""
    censored_scale = base_rate / float(weights[censored].sum())
    clean_scale = (1 - base_rate) / float(weights[~censored].sum())
    return np.where(censored, weights * censored_scale, weights * clean_scale)
