"""Writes LLVM text."""
