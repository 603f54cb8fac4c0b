"""Text generation with a decoder that keeps a cache."""
