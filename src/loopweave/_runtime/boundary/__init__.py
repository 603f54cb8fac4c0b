"""Strings, sequences, maps and optionals cross into compiled code as plain tensors."""
