"""Transformations of loop IR, one to a file."""
