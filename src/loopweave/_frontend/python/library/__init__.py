"""What the operators, the built-in functions, `math` and NumPy do with compile-time values."""
