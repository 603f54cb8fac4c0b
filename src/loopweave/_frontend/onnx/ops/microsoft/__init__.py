"""ONNX Runtime's own fused ops."""
