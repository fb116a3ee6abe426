"""A model for Triton's Python backend, the only backend in NVIDIA's wheel."""

import triton_python_backend_utils as backend
from scoring import open_session, score_together


class TritonPythonModel:
    def initialize(self, args):
        self.session = open_session()

    def execute(self, requests):
        inputs = [{tensor.name(): tensor.as_numpy() for tensor in request.inputs()} for request in requests]
        return [
            backend.InferenceResponse(
                [backend.Tensor("label", label), backend.Tensor("probabilities", scores)]
            )
            for label, scores in score_together(self.session, inputs)
        ]
