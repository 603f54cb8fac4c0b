"""The modules of `onnxruntime.capi` that libraries import from."""

from loopweave.onnxruntime.capi import _pybind_state, onnxruntime_inference_collection, onnxruntime_pybind11_state
