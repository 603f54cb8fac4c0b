"""The kinds of machine that code is generated for."""

TARGETS = ("cpu", "cuda", "simt")
