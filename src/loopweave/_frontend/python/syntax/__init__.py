"""Reads Python source, and runs its statements and expressions on compile-time values."""
