"""From the staged rows of all files to the tables that are published."""
