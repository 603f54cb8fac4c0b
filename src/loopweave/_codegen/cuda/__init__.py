"""Code for NVIDIA GPUs, and for the host that drives them."""
