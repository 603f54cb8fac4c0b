"""Turns Python functions into krnl. `importer` is the way in, and `interface` and `references` load no compiler."""
