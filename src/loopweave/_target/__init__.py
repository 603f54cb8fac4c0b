"""Descriptions of processors and GPUs. Every number that depends on the machine lives here."""
