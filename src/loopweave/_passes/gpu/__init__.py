"""Passes that make, outline and lower GPU kernels."""
