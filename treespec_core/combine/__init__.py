"""Combining the staged rows of all source files into the published tables."""
