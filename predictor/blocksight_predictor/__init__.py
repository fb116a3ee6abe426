"""Scores feature tensors with ONNX Runtime."""
