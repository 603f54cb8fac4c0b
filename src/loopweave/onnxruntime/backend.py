"""`onnxruntime.backend`, which is the interface of `onnx.backend`."""

from loopweave.backend import is_compatible, prepare, run_model, supports_device

run = run_model
