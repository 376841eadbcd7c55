import importlib
import sys

import polars as pl
import pytest

from treespec_core.pipeline.fingerprints import code_fingerprint, fingerprint, rows_fingerprint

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
    "import helpers\ndef f(): return getattr(helpers.rates, 'rate')()",
    "from helpers import rates\ndef f(): return rates.RATE",
    "import dataclasses\n@dataclasses.dataclass\nclass A:\n n: int = {n}\ndef f(): return A()",
    "import collections\nA = collections.namedtuple('A', 'n')\nN = A({n})\ndef f(): return N",
]


@pytest.fixture
def write(tmp_path):
    def write(program, n):
        # Helpers lie in another folder than the steps, as an editable install does.
        package = tmp_path / "src/helpers"
        package.mkdir(parents=True, exist_ok=True)
        (package / "__init__.py").write_text("from . import rates")
        (package / "rates.py").write_text(f"RATE = {n}\ndef rate(): return {n}")
        (tmp_path / "users_steps.py").write_text(program.format(n=n))

    return write


@pytest.fixture
def load(tmp_path, monkeypatch, write):
    """Imports a program afresh, as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "src")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("users_steps", "helpers", "helpers.rates"):
            sys.modules.pop(name, None)

    def load(program, n=0):
        forget()
        write(program, n)
        importlib.invalidate_caches()
        return importlib.import_module("users_steps")

    yield load
    forget()


@pytest.mark.parametrize("program", PROGRAMS)
def test_an_edit_changes_the_fingerprint_once_the_new_code_runs(load, write, program):
    first = code_fingerprint(load(program, 1).f)
    old = load(program, 1).f
    assert code_fingerprint(old) == first is not None
    write(program, 2)
    not_imported_again = code_fingerprint(old)
    assert code_fingerprint(load(program, 2).f) not in (first, not_imported_again, None)


@pytest.mark.parametrize(
    "pair",
    [
        "lambda: 1, lambda: 2",
        "make(1), make(2)",
        "make(dict(a=1).keys()), make(dict(b=1).keys())",
        "make(lambda: 1), make(lambda: 2)",
        "make(type('A', (), dict())), make(type('B', (), dict()))",
        "partial(make, 1), partial(make, 2)",
        "Step(1), Step(2)",
        "Step(1).__call__, Step(2).__call__",
    ],
)
def test_steps_from_one_file_are_told_apart(load, pair):
    program = f"""
from functools import partial
def make(n): return lambda: n
class Step:
    def __init__(self, n): self.n = n
    def __call__(self): return self.n
pair = {pair}
"""
    assert len(set(map(code_fingerprint, load(program).pair)) - {None}) == 2


def test_a_global_that_the_program_sets_counts(load):
    module = load("import helpers\nN = 1\ndef f(): return N + helpers.rates.RATE")
    digests = {code_fingerprint(module.f)}
    module.N = 2
    digests.add(code_fingerprint(module.f))
    module.helpers.rates.RATE = 2
    assert len({*digests, code_fingerprint(module.f)}) == 3


def test_a_callable_from_a_notebook_cell_has_no_code_fingerprint():
    cell = {}
    exec("class Step:\n def __call__(self): return 1", cell)
    assert code_fingerprint(cell["Step"]()) is None


@pytest.mark.parametrize(
    "program",
    [
        "import polars\nN = polars.all().map_batches(abs)\nf = lambda: N",
        "N = 1\nfor _ in range(2000): N = [N]\nf = lambda: N",
        "exec('def g(): return 1')\nf = lambda: g()",
        "import importlib\nf = lambda: importlib.import_module('helpers')",
    ],
)
def test_code_that_cannot_be_followed_has_no_code_fingerprint(load, program):
    assert code_fingerprint(load(program).f) is None
    assert fingerprint(load(program).f) == fingerprint(load(program).f)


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
