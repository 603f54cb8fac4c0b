"""Affine loop fusion. `production.py` is the pass; `test_modes.py` shows the analysis as MLIR does."""
