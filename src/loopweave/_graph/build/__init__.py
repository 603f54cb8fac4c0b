"""What front ends and graph passes build graphs with."""
