"""Arrays in a GPU's memory, and calls on them."""
