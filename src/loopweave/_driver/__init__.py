"""The stages, the cache and the Python API."""
