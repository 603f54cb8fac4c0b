"""The entry function, which finds each tensor's memory and calls the kernels."""
