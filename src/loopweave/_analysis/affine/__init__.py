"""Dependences, slices and lanes of affine loops."""
