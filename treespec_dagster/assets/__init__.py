"""The assets and checks of a spec, and the jobs that run them."""
