"""Reads and writes MLIR text."""
