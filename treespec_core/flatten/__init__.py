"""Turning source files into typed rows. Each file is flattened independently."""
