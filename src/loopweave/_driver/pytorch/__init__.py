"""The back end for `torch.compile`, and exported programs. Only this package imports PyTorch."""
