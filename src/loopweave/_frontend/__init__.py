"""Reads ONNX models into graphs of primitives."""
