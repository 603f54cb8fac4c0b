"""The domain ai.onnx.ml. Where its schemas are silent, results are those of ONNX Runtime."""
