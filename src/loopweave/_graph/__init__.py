"""The graph of primitives: folding, layouts, grouping into kernels, and the memory plan."""
