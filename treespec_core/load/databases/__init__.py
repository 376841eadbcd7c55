"""PostgreSQL and DuckDB: a load is one transaction."""
