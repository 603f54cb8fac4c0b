"""ONNX Runtime's second name for its extension module."""

from loopweave.onnxruntime.capi.onnxruntime_pybind11_state import *
