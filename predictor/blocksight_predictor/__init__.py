"""Scores feature tensors with ONNX Runtime."""

import blocksight.core  # noqa: F401 (turns telemetry off, which must happen before onnxruntime is imported)
