"""What the predictor and the transformer share: the tensor contract, errors and the v2 protocol."""

import os

# ONNX Runtime's builds report usage to their maker unless this is set before their import. Nothing may
# reveal who is studying censorship.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
