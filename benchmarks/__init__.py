"""Speed and memory, measured side by side. docs/performance.md says how to run them."""

import os

# ONNX Runtime reads this when it is imported; servers that a benchmark starts inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
