"""The spec: its models, its checks, and the plan that it compiles to."""
