"""Runs GPU kernels on a CPU, with the threads of a subgroup as the lanes of a vector."""
