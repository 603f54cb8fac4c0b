"""Builds the values that are more than one tensor, and takes them through branches and loops."""
