"""Loads and calls compiled models. Never imports the compiler."""
