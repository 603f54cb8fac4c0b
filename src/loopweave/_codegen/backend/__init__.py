"""Runs LLVM."""
