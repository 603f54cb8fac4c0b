"""What a Python value is while it is compiled, what is known about it, and how it passes through control flow."""
