"""The pipeline, the cache, the Python API and the command line."""
