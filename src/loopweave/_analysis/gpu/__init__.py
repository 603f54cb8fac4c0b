"""What the threads of a kernel agree on, and how they can share work."""
