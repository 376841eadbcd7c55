"""The operations on a store. The command line, Dagster and the Python API all call these."""
