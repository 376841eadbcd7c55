"""A module's or a class's name says where you are."""

import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parent.parent
MODULES = list(ROOT.glob("treespec_*/**/*.py"))


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1]


def test_no_two_modules_share_a_name():
    names = [path.parent.name if path.stem == "__init__" else path.stem for path in MODULES]
    assert len(names) > 100
    # A package may have a module of its own name.
    assert (
        repeated(n for n, path in zip(names, MODULES, strict=True) if path.stem != path.parent.name)
        == []
    )


def test_no_two_classes_share_a_name():
    nodes = (node for path in MODULES for node in ast.walk(ast.parse(path.read_bytes())))
    assert repeated(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef)) == []
