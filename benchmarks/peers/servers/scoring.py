"""The session that every peer scores with: the same file and options as the predictor's."""

import os

import numpy as np
import onnxruntime

OUTPUTS = ["label", "probabilities"]
MAX_BATCH_ROWS = 200


def open_session():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(os.environ["PEER_MODEL"], options, providers=["CPUExecutionProvider"])


def score_together(session, requests):
    """Run several requests' tensors as one batch, and give each its own label and probabilities."""
    if len(requests) == 1:
        return [session.run(OUTPUTS, requests[0])]
    merged = {name: np.concatenate([tensors[name] for tensors in requests]) for name in requests[0]}
    ends = np.cumsum([len(next(iter(tensors.values()))) for tensors in requests])[:-1]
    return list(zip(*(np.split(output, ends) for output in session.run(OUTPUTS, merged)), strict=True))
