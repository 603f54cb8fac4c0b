"""ONNX Runtime's Python interface, on top of `Model`. `loopweave.onnxruntime` lays it out as that package."""
