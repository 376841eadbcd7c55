"""Tells which columns the latest files leave empty, and what has probably taken their place."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

import polars as pl

from treespec_core.build.layout_paths import Found, paths_in
from treespec_core.combine.emptied_columns import Emptied, emptied_columns
from treespec_core.flatten.results import Flattened
from treespec_core.spec.catalog import Catalog, Drift
from treespec_core.spec.columns import DTYPES, FILE, LAYOUT, REPORT_SCHEMAS, SCOPE, UNMAPPED
from treespec_core.spec.discovered import display_path, is_discovered
from treespec_core.spec.moves import Names, alike_paths, names_along, paths_beside
from treespec_core.spec.paths import continued, parse_paths, quote_step
from treespec_core.spec.renames import Renames
from treespec_core.spec.schema import Schema, Table
from treespec_core.store.ledger import Ledger
from treespec_core.store.receipts import Receipt

_FILES_LOOKED_BACK, _ROWS_SEARCHED = 500, 200
_MOST_CANDIDATES = 3

_Moves = dict[str, tuple[list[str], bool]]
"""For each column, the new paths that may hold its values, and whether that is likely."""


def find_drift(
    schema: Schema,
    catalog: Catalog,
    ledger: Ledger,
    receipts: Sequence[Receipt],
    fresh: Collection[str],
    known: Sequence[Drift],
) -> list[Drift]:
    """Rows are read once, when a file is `fresh` or its drift is not yet `known`."""
    old: list[Flattened] = []
    latest: list[Flattened] = []
    for lot in _by_arrival(receipts):
        old += [*latest, *filter(None, (each.result.overwritten for each in lot))]
        latest = [each.result for each in lot]
    starts = {each.since for each in known}
    first = next((at for at, file in enumerate(old) if file.key in starts), len(old))
    old = old[max(0, first - _FILES_LOOKED_BACK) :]
    groups: dict[tuple[Table, str], list[Emptied]] = {}
    for each in emptied_columns(schema, old, latest):
        groups.setdefault((each.table, each.files[0].key), []).append(each)
    renames = Renames(schema)
    earlier = {(*renames.place(e.table, e.column), e.since): e.moved_to for e in known}
    found = []
    for (table, since), emptied in groups.items():
        names = {column.staged: column.name for column in catalog[table.name].columns}
        places = {e.name: (table.name, names.get(e.name, e.name), since) for e in emptied}
        moves = {name: (earlier[at], True) for name, at in places.items() if at in earlier}
        if since in fresh or any(e.is_unlikely and e.name not in moves for e in emptied):
            moves |= _NewPaths(schema, ledger, emptied, emptied[0].files[0]).moves()
        moves |= _later_moves(schema, ledger, emptied, fresh, moves)
        for each in emptied:
            column = names.get(each.name, each.name)
            moved_to, is_likely = moves.get(each.name, ([], False))
            if is_likely or each.is_unlikely:
                path = continued(table.path, _path_of(schema, each))
                share, count = round(each.usual_share, 2), len(each.files)
                is_secret = column in table.redacted
                found.append(
                    Drift(table.name, column, path, share, since, count, moved_to, is_secret)
                )
    return found


def _later_moves(
    schema: Schema, ledger: Ledger, emptied: list[Emptied], fresh: Collection[str], known: _Moves
) -> _Moves:
    """Looks in the latest file for what the first did not explain, as it may lack it by chance."""
    explained = {name for name, (paths, is_likely) in known.items() if paths and is_likely}
    left = [e for e in emptied if e.is_unlikely and e.files[1:] and e.name not in explained]
    latest = {e.files[-1].key: e.files[-1] for e in left if e.files[-1].key in fresh}
    moves = {key: _NewPaths(schema, ledger, emptied, file).moves() for key, file in latest.items()}
    found = {e.name: moves.get(e.files[-1].key, {}).get(e.name) for e in left}
    return {name: move for name, move in found.items() if move and move[1]}


def _by_arrival(receipts: Sequence[Receipt]) -> Iterator[list[Receipt]]:
    ordered = sorted(receipts, key=lambda receipt: receipt.generation)
    return (list(lot) for _, lot in groupby(ordered, lambda receipt: receipt.generation))


def _path_of(schema: Schema, emptied: Emptied) -> str:
    table, name = emptied.table, emptied.name
    if name in table.fields:
        return table.fields[name].path or "."
    if is_discovered(name):
        return path if (path := display_path(name)) == "." else _spelled(tuple(path.split("/")))
    link = next((link for link in table.down if link.member == name), None)
    return (link.path or quote_step(schema.tables[link.table].elements[0])) if link else "."


def _spelled(names: Names) -> str:
    """Only the last name can be an attribute's. Any other with an @ is a JSON member's."""
    last = "@" * (names[-1][:1] == "@") + quote_step(names[-1].removeprefix("@"))
    return "/".join([*map(quote_step, names[:-1]), last])


class _NewPaths:
    """Compares a file in which some columns of a table are empty with one from before that."""

    def __init__(
        self, schema: Schema, ledger: Ledger, emptied: list[Emptied], file: Flattened
    ) -> None:
        self._ledger, self._table = ledger, emptied[0].table
        self._file, self._before = file, emptied[0].earlier[-1]
        self._uris = schema.spec.meta.namespaces
        self._old = {each.name: names_along(_path_of(schema, each)) for each in emptied}

    def moves(self) -> _Moves:
        now, before = self._paths(self._file), self._paths(self._before)
        moves = dict(self._into_namespaces(now))
        is_known = bool(self._before.content_hash)
        new = {n: f for n, f in now.items() if n not in before and (is_known or not f.is_cell)}
        members = {link.member for link in self._table.down}
        # What is inside a child's own path was left by a condition, and is no new place for it.
        own = [path for name in members & self._old.keys() for path in self._old[name]]
        new = {n: f for n, f in new.items() if not any(n[: len(path)] == path for path in own)}
        values = {names for names, found in new.items() if found.has_value}
        for are_children, offered in (
            (True, {n for n in new if n[-1][:1] != "@"}),
            (False, values),
        ):
            old = {n: p for n, p in self._left(moves).items() if (n in members) == are_children}
            for name, names in alike_paths(old, offered, self._table).items():
                moves[name] = [self._whole(names)], True
                values -= {each for each in values if each[: len(names)] == names}
        elsewhere = self._unmapped(self._file) - self._unmapped(self._before)
        elsewhere = {n for n in elsewhere if not any(n[-len(each) :] == each for each in new)}
        for name, names in alike_paths(self._left(moves), elsewhere, self._table).items():
            moves[name] = [f"/{_spelled(names)}"], True
        left = self._left(moves)
        for name, paths in left.items():
            offered = {n for n in new if n[:-1] not in new} if name in members else values
            if 0 < len(beside := paths_beside(paths, offered)) <= _MOST_CANDIDATES:
                moves[name] = list(map(self._whole, beside)), len(beside) == len(left) == 1
        return moves

    def _left(self, moves: Collection[str]) -> dict[str, list[Names]]:
        return {name: paths for name, paths in self._old.items() if name not in moves}

    def _whole(self, names: Names) -> str:
        return f"{self._table.path}/{_spelled(names)}"

    def _into_namespaces(
        self, now: dict[Names, Found]
    ) -> Iterator[tuple[str, tuple[list[str], bool]]]:
        """Finds the paths that have a prefix, and that are still there in all but that."""
        written = {name: field.path for name, field in self._table.fields.items()}
        written |= {link.member: link.path for link in self._table.down}
        for name, text in written.items():
            for path in parse_paths(text or ".") if name in self._old else ():
                names = tuple("@" * step.is_attribute + step.name for step in path)
                prefixed = [(at, step.prefix) for at, step in enumerate(path, 1) if step.prefix]
                for at, prefix in prefixed if names in now else ():
                    if (uri := now[names[:at]].namespace) != self._uris.get(prefix, uri):
                        where = f"the namespace {uri}" if uri else "no namespace"
                        yield name, ([f"{self._whole(names)} in {where}"], True)

    def _paths(self, file: Flattened) -> dict[Names, Found]:
        dtypes = pl.Schema({name: DTYPES[name] for name in (FILE, SCOPE, LAYOUT)})
        rows = self._scan(file, self._table.name, dtypes).select(SCOPE, LAYOUT)
        layouts = rows.head(_ROWS_SEARCHED).collect().unique().rows()
        return paths_in(layouts, file.shape.startswith("json"), self._table.is_wrapper)

    def _unmapped(self, file: Flattened) -> set[Names]:
        paths = self._scan(file, UNMAPPED, REPORT_SCHEMAS[UNMAPPED]).select("path").collect()
        return {tuple(path.split("/")[1:]) for path in paths["path"] if not path.endswith("()")}

    def _scan(self, file: Flattened, table: str, dtypes: pl.Schema) -> pl.LazyFrame:
        """A version that was overwritten has no rows any more."""
        good = self._ledger.states[file.key].good
        return self._ledger.rows([good] if good and file.content_hash else []).scan(table, dtypes)
