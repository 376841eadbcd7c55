"""The store: the only code that knows what is where on disk."""
