"""Weights that stay in a few bits, and the panels in which a product reads them."""
