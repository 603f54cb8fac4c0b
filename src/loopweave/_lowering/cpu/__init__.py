"""A CPU's schedules for contractions."""
