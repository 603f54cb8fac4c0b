"""Dialects on xDSL, and the builder that makes their ops."""
