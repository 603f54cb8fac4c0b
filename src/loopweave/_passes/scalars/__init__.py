"""Passes that tidy the bodies of loops that people wrote."""
