"""The front ends, each of which builds a graph."""
