"""Delta Lake and Iceberg: a load is a series of commits, each to one table."""
