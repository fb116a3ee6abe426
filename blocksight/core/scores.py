"""Checks what a runner returned, whether it ran here or behind a server."""

import numpy as np

from blocksight.core.errors import ModelError
from blocksight.core.runner import Scores


def check_scores(scores: Scores, rows: int) -> Scores:
    for name, tensor, shape in (
        ("label", scores.label, (rows,)),
        ("probabilities", scores.probabilities, (rows, 2)),
    ):
        if tensor is None:
            raise ModelError(f"the model returned no output '{name}'")
        if tensor.shape != shape:
            raise ModelError(f"the model's output '{name}' has shape {list(tensor.shape)} for {rows} rows")
    return scores


def no_scores(model_version: str) -> Scores:
    return Scores(np.empty(0, np.int64), np.empty((0, 2), np.float32), model_version)
