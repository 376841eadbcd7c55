"""The in-memory API: dataclasses and plain rows, on the same engine as a store."""
