"""Builds the compiled walker. Everything else is declared in pyproject.toml."""

import lxml
from Cython.Build import cythonize
from setuptools import Extension, setup

walker = Extension(
    "treespec_core.flatten.compiled.walker",
    ["treespec_core/flatten/compiled/walker.pyx"],
    include_dirs=lxml.get_include(),
)
extensions = cythonize([walker], build_dir="build")
for extension in extensions:
    # With no compiler the install goes on, and the Python walker serves. Cython drops this flag.
    extension.optional = True

setup(ext_modules=extensions)
