"""Ops on strings. Their serial loops are Python kernels, which are compiled with the model."""
