"""What ONNX Runtime's quantisers write."""
