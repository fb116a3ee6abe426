"""Simulates, fits, exports and evaluates the model."""

# It turns ONNX Runtime's telemetry off, which must happen before any module here imports that library.
import blocksight.core  # noqa: F401
