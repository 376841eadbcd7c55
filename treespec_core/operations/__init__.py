"""The operations over many files. The command line, Dagster and the Python API all call these."""
