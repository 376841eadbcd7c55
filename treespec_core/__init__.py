"""Nested XML and JSON files to typed, deduplicated tables, and back.

`__init__.pyi` lists what is exported. Each name is imported on first use, so that
`treespec --help` does not wait for Polars.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
