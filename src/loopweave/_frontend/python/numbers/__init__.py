"""Arithmetic on scalars, by the rules of Python and of NumPy 2."""
