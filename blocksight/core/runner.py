"""The seam between whatever has features and whatever scores them."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from blocksight.core.schema import Tensors


class Scores(NamedTuple):
    label: NDArray[np.int64]
    probabilities: NDArray[np.float32]
    model_version: str


class Runner(Protocol):
    def run(self, tensors: Tensors) -> Scores:
        """Score the 12 [rows, 1] tensors. Safe to call from several threads."""
        ...
