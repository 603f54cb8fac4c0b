"""Attention with an online softmax, and its cache, on a GPU."""
