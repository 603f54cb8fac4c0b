"""What a kernel computes, on any target."""
