"""Importing this fills the table of ATen ops."""

from loopweave._frontend.torch.ops import creation, elementwise, indexing, layers, pooling, reductions, shapes

__all__ = ["creation", "elementwise", "indexing", "layers", "pooling", "reductions", "shapes"]
