"""A GPU's schedules for contractions."""
