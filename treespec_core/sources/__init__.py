"""Finding and opening source files."""
