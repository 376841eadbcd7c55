"""Bringing feeds, archives and paged APIs from the web into a folder of source files."""
