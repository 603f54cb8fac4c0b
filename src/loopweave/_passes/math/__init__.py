"""Maths functions as plain arithmetic."""
