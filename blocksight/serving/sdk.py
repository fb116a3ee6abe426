"""The KServe SDK, and the only code that touches its protected names. `test_sdk.py` pins each of them."""

import logging
import sys

import uvicorn

# kserve parses the command line on import, and exits on a flag of ours that it misreads.
_arguments, sys.argv[1:] = sys.argv[1:], []
# It imports pandas, which would load 30 MB of pyarrow where that is installed. No service uses either.
sys.modules.setdefault("pyarrow", None)  # type: ignore[arg-type]
try:
    from kserve import InferInput, InferOutput, InferRequest, InferResponse, Model, ModelServer
    from kserve.metrics import EXPLAIN_HIST_TIME, POST_HIST_TIME, PRE_HIST_TIME, PREDICT_HIST_TIME
    from kserve.model import InferenceVerb
    from kserve.protocol.infer_type import RequestedOutput
finally:
    sys.argv[1:] = _arguments
    if sys.modules["pyarrow"] is None:
        del sys.modules["pyarrow"]

# With no handler here, ModelServer would replace our logging configuration with its own.
logging.getLogger("kserve").addHandler(logging.NullHandler())

HOOK_HISTOGRAMS = (PRE_HIST_TIME, PREDICT_HIST_TIME, EXPLAIN_HIST_TIME, POST_HIST_TIME)

__all__ = [
    "InferInput",
    "InferOutput",
    "InferRequest",
    "InferResponse",
    "InferenceVerb",
    "Model",
    "ModelServer",
    "RequestedOutput",
]


def uvicorn_server(server: ModelServer) -> uvicorn.Server:
    """It exists once `start` has begun. The SDK has no other way to configure it, or to stop it."""
    found: uvicorn.Server = server._rest_server._server
    return found
