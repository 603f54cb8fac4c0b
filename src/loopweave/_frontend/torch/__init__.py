"""From Core ATen to the graph. It reads plain data, and never imports PyTorch."""
