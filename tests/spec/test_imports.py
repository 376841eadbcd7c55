"""The user's code that is hashed is the code that runs."""

import importlib
import os
import sys

import pytest

from tests.workbench import Workbench, records_spec
from treespec_core import TreespecError

HOOKS = """
from treespec_core import HookRegistry
{}
hooks = HookRegistry()
hooks.register("o", on_flatten=lambda row: row | {{"tag": tag()}})
"""


@pytest.fixture(autouse=True)
def _own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith(("my_hooks", "my_tags"))]:
        del sys.modules[name]


def hooks_with(tag):
    return HOOKS.format(f"def tag(): return {tag!r}")


def save(bench, name, text):
    """With a size and time that cached bytecode cannot tell from those of the text before."""
    (path := bench.folder / name).parent.mkdir(exist_ok=True)
    path.write_text(text.ljust(400))
    os.utime(path, (1e9, 1e9))


def tags(bench, **options):
    spec = bench.spec_file(records_spec({"id": "@id"}, hooks="my_hooks:hooks"))
    bench.run(spec, '<r><o id="1"/></r>', **options)
    return bench.column("o", "tag")


def test_an_edited_hook_runs_in_the_same_process(bench):
    for tag in ("old", "new"):
        save(bench, "my_hooks.py", hooks_with(tag))
        assert tags(bench) == [tag]


def test_two_specs_each_run_their_own_module(tmp_path):
    benches = {name: Workbench(tmp_path / name) for name in "ab"}
    for name, bench in benches.items():
        save(bench, "my_hooks.py", HOOKS.format("from my_tags import tag"))
        save(bench, "my_tags.py", f"def tag(): return {name!r}")
    assert [tags(benches[name]) for name in "aba"] == [["a"], ["b"], ["a"]]


@pytest.mark.parametrize(
    ("code", "file"),
    [
        ("from my_tags import tag", "my_tags.py"),
        ("from my_tags import inner\ntag = inner.tag", "my_tags/inner.py"),
        ("def tag():\n    import my_tags\n    return my_tags.tag()", "my_tags.py"),
    ],
)
def test_a_module_that_a_hook_imports_counts_too(bench, code, file):
    save(bench, "my_hooks.py", HOOKS.format(code))
    for tag in ("old", "new"):
        save(bench, file, f"def tag(): return {tag!r}")
        assert tags(bench) == [tag]


def test_a_module_that_the_program_imported_before_an_edit_is_not_run(bench):
    save(bench, "my_hooks_own.py", hooks_with("old"))
    sys.path.insert(0, str(bench.folder))
    importlib.import_module("my_hooks_own")
    save(bench, "my_hooks_own.py", hooks_with("new"))
    bench.run(bench.spec_file(records_spec({}, hooks="my_hooks_own:hooks")), "<r><o/></r>")
    assert bench.column("o", "tag") == ["new"]


def test_rows_are_never_stored_under_the_hash_of_other_code(bench):
    def edit(stage, done, total):
        save(bench, "my_hooks.py", hooks_with("new"))

    save(bench, "my_hooks.py", hooks_with("old"))
    with pytest.raises(TreespecError, match="changed during the run"):
        tags(bench, progress=edit)
    save(bench, "my_hooks.py", hooks_with("old"))
    assert tags(bench) == ["old"]


def test_a_hook_that_exits_fails_only_its_file(bench):
    save(bench, "my_hooks.py", HOOKS.format("def tag(): raise SystemExit(0)"))
    spec = bench.spec_file(records_spec({}, hooks="my_hooks:hooks"))
    report = bench.run(spec, {"a.xml": "<r><o/></r>", "b.xml": "<r/>"})
    assert ([each.file for each in report.failed], report.flattened) == (["a.xml"], 1)
