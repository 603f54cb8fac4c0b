"""Turns kernel groups into krnl loops and their schedules."""
