"""Kernels from one thread's view: what the names of `loopweave.gpu` compile to."""
