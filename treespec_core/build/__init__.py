"""Rebuilding documents from tables."""
