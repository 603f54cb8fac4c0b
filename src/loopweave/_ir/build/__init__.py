"""Creates and copies ops."""
