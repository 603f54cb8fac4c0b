"""Arrays: their memory, their views, and work on all of their elements."""
