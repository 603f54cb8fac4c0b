"""Automatic schedules for loops that people wrote. Each pass proves its change, and leaves written schedules alone."""
