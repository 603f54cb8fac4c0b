"""Ops that only people write, and that a pass replaces with others before any analysis."""
