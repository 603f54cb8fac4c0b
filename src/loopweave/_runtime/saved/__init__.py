"""Saved models: their file, and how one is loaded."""
