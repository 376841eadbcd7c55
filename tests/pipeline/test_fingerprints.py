import importlib
import sys

import polars as pl
import pytest

from treespec_core.pipeline.fingerprints import fingerprint, rows_fingerprint

# In each, {n} is something that the function `f` depends on.
PROGRAMS = [
    "def f(): return {n}",
    "def f(n={n}): return n",
    "def f(*, n={n}): return n",
    "def f(): return [x + {n} for x in range(3)]",
    "N = {n}\ndef f(): return N",
    "N = dict(a=[{n}])\ndef f(): return N",
    "N = set([{n}])\ndef f(): return N",
    "def g(): return f() + {n}\ndef f(): return g()",
    "f = (lambda n: lambda: n)({n})",
    "import functools\n@functools.cache\ndef g(): return {n}\ndef f(): return g()",
    "import contextlib\n@contextlib.contextmanager\ndef g(): yield {n}\ndef f(): return g()",
    "import collections\nN = collections.defaultdict(lambda: {n})\ndef f(): return N",
    "import re\nN = re.compile('{n}')\ndef f(): return N",
    "import decimal\nN = decimal.Decimal({n})\ndef f(): return N",
    "import polars as pl\nN = pl.col('a') > {n}\ndef f(): return N",
    "import polars as pl\nN = pl.LazyFrame(dict(a=[{n}]))\ndef f(): return N",
    "class A:\n def g(self): return {n}\nclass B(A): pass\ndef f(): return B().g()",
    "class A:\n @staticmethod\n def g(): return {n}\ndef f(): return A.g()",
    "class A:\n @property\n def g(self): return {n}\ndef f(): return A().g",
    "import functools\nclass A:\n @functools.cached_property\n def g(s): return {n}\nf = A",
    "class A:\n def __call__(self): return {n}\nf = A()",
    "class A:\n def g(self): return self.n\na = A()\na.n = {n}\nf = a.g",
    "import threading\nclass A: pass\nf = A()\nf.lock = threading.Lock()\nf.n = {n}",
    "import helpers\ndef f(): return helpers.rates.rate()",
    "from helpers import rates\ndef g(m): return m.rate()\ndef f(): return g(rates)",
    "from helpers import rates\nN = dict(m=rates)\ndef f(): return N['m'].rate()",
    "def f(): return f.n\nf.n = {n}",
    "from helpers.rates import rate\ndef f(): return rate()",
    "def f():\n from helpers.rates import rate\n return rate()",
    "def f():\n import helpers.rates\n return helpers.rates.rate()",
]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "helpers").mkdir()
    (tmp_path / "helpers/__init__.py").write_text("from . import rates")

    def load(program, n):
        (tmp_path / "helpers/rates.py").write_text(f"def rate(): return {n}")
        importlib.invalidate_caches()
        namespace = {"__name__": "users_steps"}
        exec(program.format(n=n), namespace)
        digest = fingerprint(namespace["f"])
        for name in ("helpers", "helpers.rates"):
            sys.modules.pop(name, None)
        return digest

    return load


@pytest.mark.parametrize("program", PROGRAMS)
def test_code_is_followed_to_all_that_it_depends_on(load, program):
    assert load(program, 1) == load(program, 1) != load(program, 2)


def test_other_code_and_comments_do_not_count(load):
    edited = "def other(): return 2\n\n# Why.\ndef f(): return 1"
    assert load("def f(): return 1", 0) == load(edited, 0)


def test_a_function_hidden_in_an_expression_is_never_taken_as_unchanged(load):
    program = (
        "import helpers, polars\nN = polars.all().map_batches(helpers.rates.rate)\nf = lambda: N"
    )
    assert load(program, 1) != load(program, 2)


def test_what_is_too_deep_to_follow_is_never_taken_as_unchanged(load):
    program = "N = {n}\nfor _ in range(2000): N = [N]\nf = lambda: N"
    assert load(program, 1) != load(program, 2)


def test_values_that_python_calls_equal_differ():
    values = [1, 1.0, True, "1", [1], (1,), {1}]
    assert len({fingerprint(value) for value in values}) == len(values)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"a": [""]}, {"a": pl.Series([None], dtype=pl.String)}),
        ({"a": [[1, 2]]}, {"a": [[2, 1]]}),
        ({"a": [1], "b": [2]}, {"a": [2], "b": [1]}),
        ({"a": [1, 1, 2]}, {"a": [1, 2, 2]}),
        ({"a": [1]}, {"b": [1]}),
        ({}, {"a": []}),
    ],
)
def test_different_rows_differ_in_any_order(one, other):
    digests = {rows_fingerprint(pl.DataFrame(data), ordered=False) for data in (one, other)}
    assert len(digests) == 2


def test_rows_have_one_fingerprint_however_they_are_held(people, tmp_path):
    people.write_parquet(tmp_path / "people.parquet", row_group_size=1)
    assert rows_fingerprint(pl.scan_parquet(tmp_path / "people.parquet")) == rows_fingerprint(
        people
    )
    assert rows_fingerprint(people.reverse(), ordered=False) == rows_fingerprint(
        people, ordered=False
    )
