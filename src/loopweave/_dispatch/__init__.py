"""Decides which nodes share a kernel or a function, and where each tensor lies."""
