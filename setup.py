"""Builds the compiled module. Everything else is declared in pyproject.toml."""

import os
import shlex
import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import lxml
from Cython.Build import cythonize
from setuptools import Extension, setup

# This comes before pip downloads the dependencies, which takes minutes.
compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))[0]
if not (shutil.which(compiler) and Path(sysconfig.get_path("include"), "Python.h").exists()):
    raise SystemExit(
        "Treespec needs a C compiler and Python's headers: "
        "apt install gcc python3-dev, or on macOS xcode-select --install"
    )

native = Extension(
    "treespec_core.flatten.compiled.native",
    ["treespec_core/flatten/compiled/native.pyx"],
    include_dirs=[*lxml.get_include(), *find_spec("yyjson").submodule_search_locations],
    extra_compile_args=["-O3", "-g0", *shlex.split(os.environ.get("CFLAGS", ""))],
)
setup(ext_modules=cythonize([native], build_dir="build"))
