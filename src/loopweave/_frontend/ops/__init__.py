"""One short function for each ONNX op, filed by family. Importing this package registers them all."""

from loopweave._frontend.ops import (  # noqa: F401
    activations,
    creation,
    elementwise,
    indexing,
    matrices,
    normalization,
    quantization,
    reductions,
    resize,
    shapes,
    windows,
)
