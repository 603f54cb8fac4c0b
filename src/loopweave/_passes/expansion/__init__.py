"""Passes that turn what people write in MLIR into the few ops that the analyses know."""
