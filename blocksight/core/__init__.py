"""What every package shares: the tensor contract, the result row, errors, logs and reading files."""

import os

# ONNX Runtime's builds report usage to their maker unless this is set before their import. Nothing may
# reveal who is studying censorship.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
