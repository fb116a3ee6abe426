"""Explains rows with a predictor that limits its requests, and may spread them over two models."""

from collections.abc import Awaitable, Callable, Iterator

import numpy as np

from blocksight.core.errors import UnavailableError
from blocksight.core.runner import Scores
from blocksight.core.schema import STATUS_FEATURE, Tensors
from blocksight_transformer.explain.explanation import Explanation, explain_row_async
from blocksight_transformer.pipeline import Batch, Pipeline

# With a canary at half of the traffic, two calls reach the same model every other time.
_TRIES = 20


def single_rows(batch: Batch) -> Iterator[Batch]:
    for position in range(len(batch.rows)):
        one = slice(position, position + 1)
        yield Batch(batch.rows[one], batch.features[one], batch.readable[one], batch.history_failed)


async def explain_remotely(
    row: Batch, pipeline: Pipeline, score: Callable[[Tensors], Awaitable[Scores]], max_rows: int
) -> tuple[Explanation, Scores]:
    """The row's verdict and each feature's share of it come from one and the same model."""
    versions: set[str] = set()

    async def score_in_parts(tensors: Tensors) -> Scores:
        parts = [
            await score({name: tensor[start : start + max_rows] for name, tensor in tensors.items()})
            for start in range(0, len(tensors[STATUS_FEATURE]), max_rows)
        ]
        labels, probabilities, answered_by = zip(*parts, strict=True)
        versions.update(answered_by)
        return Scores(np.concatenate(labels), np.concatenate(probabilities), answered_by[0])

    for _ in range(_TRIES):
        versions.clear()
        scores = await score_in_parts(row.tensors)
        (result,) = pipeline.conclude(row, scores).results
        explanation = await explain_row_async(row.rows[0], result, row.features[0], score_in_parts)
        if len(versions) == 1:
            return explanation, scores
    raise UnavailableError("the predictor kept answering with different models; try again shortly")
