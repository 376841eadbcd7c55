"""Other ways from XML to Parquet. Each runs as `python -m MODULE PAGES OUT OUTLINE`."""
