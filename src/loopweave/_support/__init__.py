"""Errors, symbolic dimensions and target descriptions: what every other package builds on."""
