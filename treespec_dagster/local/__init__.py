"""Dagster on one machine, with its history in the store: `materialize` and `ui`."""
