"""A BentoML service. It has no v2 and no gRPC, so it takes one [rows, 12] array in its own JSON."""

import bentoml
import numpy as np
from scoring import MAX_BATCH_ROWS, OUTPUTS, open_session


@bentoml.service(workers=1, logging={"access": {"enabled": False}}, traffic={"timeout": 60})
class Classifier:
    def __init__(self):
        self.session = open_session()
        self.inputs = [
            (tensor.name, np.int64 if "int64" in tensor.type else np.float32)
            for tensor in self.session.get_inputs()
        ]

    def _score(self, features):
        """A batchable method returns one array: the label, then the two probabilities."""
        tensors = {
            name: features[:, [column]].astype(kind) for column, (name, kind) in enumerate(self.inputs)
        }
        return np.column_stack(self.session.run(OUTPUTS, tensors))

    @bentoml.api
    async def plain(self, features: np.ndarray) -> np.ndarray:
        return self._score(features)

    @bentoml.api(batchable=True, max_batch_size=MAX_BATCH_ROWS, max_latency_ms=10_000)
    async def batched(self, features: np.ndarray) -> np.ndarray:
        return self._score(features)
