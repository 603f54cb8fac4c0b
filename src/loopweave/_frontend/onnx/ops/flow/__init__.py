"""Branches, loops and sequences."""
