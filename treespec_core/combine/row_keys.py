"""`_key`, `_parent_key` and `_position`: what identifies a row from one version to the next."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import polars as pl

from treespec_core.combine.align import Frames
from treespec_core.combine.copies import has_key, without_rejected_keys
from treespec_core.combine.descend import (
    RowsByTable,
    Visit,
    descend,
    hangs_on,
    is_outermost,
    stacked,
)
from treespec_core.combine.key_texts import hashed, in_order, labelled
from treespec_core.flatten.results import Flattened
from treespec_core.spec.catalog import ColumnInfo
from treespec_core.spec.columns import (
    FILE,
    ID,
    KEY,
    MEMBER,
    OWNER,
    PARENT_ID,
    PARENT_KEY,
    POSITION,
    VALID_FROM,
)
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Schema, Table

IDENTITY = pl.Schema(
    {ID: pl.Int64, KEY: pl.String, PARENT_KEY: pl.String, POSITION: pl.Int64, OWNER: pl.Int64}
)
"""The columns of the frames that RowKeys returns."""


class RowKeys:
    def __init__(
        self, schema: Schema, own: Mapping[str, Sequence[ColumnInfo]], files: Sequence[Flattened]
    ) -> None:
        self._schema, self._own = schema, own
        self._rules = schema.dedup_rules
        lists = [each.key for each in files if each.shape in ("json-array", "json-lines")]
        self._files_of_many_roots = pl.Series(lists, dtype=pl.String).implode()

    def from_roots(self, frames: Frames, last: Collection[str] = ()) -> RowsByTable:
        """Identifies the rows down to the records, or down to a table that is among `last`.

        The frames are those before dedup, so all the copies of a record get the same key.
        """
        root, last = self._schema.root, {*last, *self._rules}

        def identify(table: Table, rows: pl.LazyFrame) -> pl.DataFrame:
            rule = self._rules.get(table.name)
            found = self._identify(table, rows, rule.key if rule else (), salt_of(table))
            return found.with_columns(owner_of(KEY)) if rule else found

        def visit(table: Table, parents: RowsByTable) -> pl.DataFrame:
            above = {name: rows for name, rows in parents.items() if name not in last}
            return identify(table, _under(frames[table.name], above)) if above else pl.DataFrame()

        nothing_above = (pl.lit(None, IDENTITY[name]).alias(name) for name in (PARENT_KEY, OWNER))
        roots = frames[root.name].filter(is_outermost(root)).with_columns(nothing_above)
        return self._with_descendants({root.name: identify(root, roots)}, visit)

    def added(self, frames: Frames, outer: RowsByTable, last: Collection[str] = ()) -> Frames:
        """Gives the frames after dedup their keys. `outer` is what `from_roots` gave."""
        last = {*last, *self._rules}
        found = [{name: rows for name, rows in outer.items() if name not in last}]
        for top in (name for name in outer if name in last):
            kept = outer[top].join(frames[top].select(ID).collect(), on=ID, how="semi")
            found.append(self._from_heads(frames, top, kept))
        return self._joined(frames, found)

    def _joined(self, frames: Frames, found: Sequence[RowsByTable]) -> Frames:
        parts = {name: [each[name] for each in found if name in each] for name in frames}
        return {
            name: with_identity(
                rows, self._schema.tables[name], pl.concat(parts[name]) if parts[name] else None
            )
            for name, rows in frames.items()
        }

    def _from_heads(self, frames: Frames, top: str, heads: pl.DataFrame) -> RowsByTable:
        rule = self._rules.get(top)
        keys = {name: each.key for name, each in rule.tables.items()} if rule else {}
        keys |= {top: rule.key} if rule and not rule.cascade else {}
        top_salt = salt_of(self._schema.tables[top])

        def visit(table: Table, parents: RowsByTable) -> pl.DataFrame:
            is_nested_record = table.name == top and not (rule and rule.cascade)
            salt = top_salt if is_nested_record else f"{top_salt}\0{salt_of(table)}"
            rows = _under(frames[table.name], parents)
            return self._identify(table, rows, keys.get(table.name, ()), salt)

        return self._with_descendants({top: heads.select(IDENTITY.names())}, visit)

    def added_to_history(self, frames: Frames, rule: DedupConfig, outer: RowsByTable) -> Frames:
        """Gives the history of a rule its keys. A version goes by its record and its start."""
        top = self._schema.table_of(rule)
        rows = frames[top.name]
        if top.name in self._schema.below[top.name]:
            ids = pl.concat(each.select(pl.col(ID).alias(PARENT_ID)) for each in frames.values())
            rows = rows.join(ids, on=PARENT_ID, how="anti", maintain_order="left")
        copies = outer.get(top.name, IDENTITY.to_frame()).lazy()
        rows = rows.join(copies, on=ID, how="left", maintain_order="left")
        dtypes = rows.collect_schema()
        record = pl.coalesce(KEY, _of_record(salt_of(top), rule.key, dtypes))
        version = hashed(("", record), ("", in_order([VALID_FROM], dtypes))).alias(KEY)
        heads = _distinct(rows.with_columns(version).select(IDENTITY.names()).collect())

        def visit(table: Table, parents: RowsByTable) -> pl.DataFrame:
            return self._identify(table, _under(frames[table.name], parents))

        return self._joined(frames, [self._with_descendants({top.name: heads}, visit)])

    def _with_descendants(self, heads: RowsByTable, visit: Visit) -> RowsByTable:
        found = descend(self._schema, heads, visit)
        return found | {
            name: stacked([rows, found[name]]) if name in found else rows
            for name, rows in heads.items()
        }

    def _identify(
        self, table: Table, rows: pl.LazyFrame, key: Sequence[str] = (), salt: str = ""
    ) -> pl.DataFrame:
        """Goes by `key` where a row has one, and otherwise by its place in the tree."""
        dtypes = rows.collect_schema()
        rows, ways = without_rejected_keys(rows, table, key), self._by_place(table, dtypes)
        first = pl.when(has_key(key)).then(_of_record(salt, key, dtypes)) if key else next(ways)
        many = [hangs_on(table, link) for link in table.up if link.many]
        siblings = [name for name in (PARENT_ID, MEMBER) if name in dtypes]
        found = rows.select(
            *(ID, first.alias(KEY), PARENT_KEY, OWNER, *siblings),
            pl.any_horizontal(many or [False]).alias(POSITION),
        ).collect(engine="streaming")
        is_copy = found[KEY].is_not_null() if key else None
        while found[KEY].has_nulls():
            others = rows.select(next(ways)).collect(engine="streaming").to_series()
            found = found.with_columns(found[KEY].fill_null(others))
        place = _places(found, siblings) if many else pl.lit(None, pl.Int64)
        found = found.with_columns(pl.when(POSITION).then(place).alias(POSITION))
        return _distinct(found, is_copy).select(IDENTITY.names())

    def _by_place(self, table: Table, dtypes: pl.Schema) -> Iterator[pl.Expr]:
        """Yields the keys that a row may have, best first. Each is null where it does not apply."""
        above, member = pl.col(PARENT_KEY), pl.lit("\0")
        alone = [hangs_on(table, link) for link in table.up if not link.many]
        if table.is_root:
            alone.append(above.is_null() & ~pl.col(FILE).is_in(self._files_of_many_roots))
            above = pl.coalesce(above, pl.lit(f"{salt_of(table)}\0") + pl.col(FILE))
        for link in table.up:
            name = pl.lit(f"{link.member}\0")
            member = pl.when(hangs_on(table, link)).then(name).otherwise(member)
        place = ("", above), ("\0", member)
        if key := [name for name in table.primary_key if name in dtypes]:
            yield pl.when(has_key(key)).then(hashed(*place, ("", in_order(key, dtypes))))
        if alone:
            yield pl.when(pl.any_horizontal(alone)).then(hashed(*place))
        labels = {each.name: each.staged or each.name for each in self._own[table.name]}
        labels |= {name: field.first_name(name) for name, field in table.fields.items()}
        yield hashed(*place, *labelled(labels, dtypes))


def salt_of(table: Table) -> str:
    """Returns what keeps the keys of one table's records apart from those of another's."""
    return table.was[0] if table.was else table.name


def record_key(table: Table, key: Sequence[str], dtypes: pl.Schema) -> pl.Expr:
    """Returns the `_key` of the table's record whose dedup key is in these columns."""
    return _of_record(salt_of(table), key, dtypes).alias(KEY)


def owner_of(key: str | pl.Expr) -> pl.Expr:
    """Returns a short number for a record's key. Records that share one are combined together."""
    key = pl.col(key) if isinstance(key, str) else key
    return key.str.head(15).str.to_integer(base=16).alias(OWNER)


def with_identity(rows: pl.LazyFrame, table: Table, found: pl.DataFrame | None) -> pl.LazyFrame:
    """Returns the rows that are in `found`, with those of its columns that the table has."""
    is_many = any(link.many for link in table.up)
    names = [ID, KEY, *[PARENT_KEY] * bool(table.up), *[POSITION] * is_many, OWNER]
    identities = IDENTITY.to_frame() if found is None else found
    if identities.height and rows.select(ID).collect()[ID].equals(identities[ID]):
        return pl.concat([rows, identities.lazy().select(names[1:])], how="horizontal")
    return rows.join(identities.lazy().select(names), on=ID, maintain_order="left")


def keyed_by(rows: pl.DataFrame, salt: str, columns: Iterable[str]) -> pl.DataFrame:
    """Gives a table that is not part of a tree its keys, from the values of some columns."""
    values = labelled({name: name for name in columns}, rows.schema)
    return _distinct(rows.with_columns(hashed((salt, pl.lit("")), *values).alias(KEY)))


def keyed_report(name: str, rows: pl.DataFrame) -> pl.DataFrame:
    return keyed_by(rows, name, set(rows.columns) - {"line", "count", ID})


def _of_record(salt: str, key: Sequence[str], dtypes: pl.Schema) -> pl.Expr:
    return hashed((f"{salt}\0", in_order(key, dtypes)))


def _places(rows: pl.DataFrame, siblings: Sequence[str]) -> pl.Series:
    """Numbers the rows of each group from 1. A window function takes several times as long."""
    at = pl.int_range(pl.len())
    grouped = rows.lazy().select(*siblings, at.alias(ID)).sort(siblings, maintain_order=True)
    is_first = pl.any_horizontal(pl.col(siblings).ne_missing(pl.col(siblings).shift()), at == 0)
    place = (at + 1 - pl.when(is_first).then(at).forward_fill()).alias(POSITION)
    ids, places = grouped.select(ID, place).collect(engine="in-memory")
    return places.clone().scatter(ids, places)


def _distinct(rows: pl.DataFrame, may_repeat: pl.Series | None = None) -> pl.DataFrame:
    """Gives the second row with a key, and each later one, a key for that occurrence."""
    if rows[KEY].n_unique() == rows.height:
        return rows
    repeats = ~rows[KEY].is_first_distinct()
    if may_repeat is not None:
        repeats &= ~may_repeat
    if not repeats.any():
        return rows
    later = rows.select(KEY).filter(repeats)
    occurrence = pl.lit(_places(later, [KEY]) + 1).cast(pl.String)
    keys = later.select(hashed(("", pl.col(KEY)), ("", occurrence)))
    return rows.with_columns(rows[KEY].clone().scatter(repeats.arg_true(), keys.to_series()))


def _under(rows: pl.LazyFrame, parents: RowsByTable) -> pl.LazyFrame:
    renamed = pl.col(ID).alias(PARENT_ID), pl.col(KEY).alias(PARENT_KEY), OWNER
    above = pl.concat(each.lazy().select(renamed) for each in parents.values())
    return rows.join(above, on=PARENT_ID, maintain_order="left")
