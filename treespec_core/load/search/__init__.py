"""OpenSearch: each record is one document."""
