"""The graph passes of the target `cuda`. Each takes the GPU, and the precision that was asked for."""
