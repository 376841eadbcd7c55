"""Dedup on lists of dicts, by their values alone."""

from bisect import bisect_left
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import polars as pl

from treespec_core.combine.copies import INTO, describe_key, judge
from treespec_core.errors import CombineError, suggest
from treespec_core.objects.plain_rows import Tables, check_table_names, key_of
from treespec_core.spec.columns import FILE, ID, LINE
from treespec_core.spec.hooks import Row
from treespec_core.spec.models import DedupConfig, DedupTableConfig, DeletesConfig

Columns = str | Sequence[str]


def apply_dedup(rows: Sequence[Row], config: DedupConfig | DedupTableConfig) -> list[Row]:
    """Returns one row for each key, in the order in which each key first appeared."""
    if isinstance(config, DedupTableConfig):
        config = DedupConfig(key=config.key, strategy=config.strategy or "first_wins")
    return _winners(rows, config.model_copy(update={"deletes": None}), ())


def _winners(rows: Sequence[Row], rule: DedupConfig, notices: Sequence[Row]) -> list[Row]:
    _require(rows, [*rule.key, *rule.order_by])
    if rows and (rule.order_by or notices):
        kept = _judged(rows, rule, notices)
    else:
        # The engine would choose the same rows, but takes milliseconds for even the fewest.
        places = list(enumerate(_key_numbers([key_of(row, rule.key) for row in rows])))
        chosen = {key: n for n, key in (places if rule.strategy == "last_wins" else places[::-1])}
        kept = {n: n if key is None else chosen[key] for n, key in places}
    for index, rival in kept.items() if rule.strategy == "error" else ():
        if index != rival:
            both = f"{_place(rows, rival)} and in {_place(rows, index)}"
            raise CombineError(f"duplicate key: {describe_key(rows[index], rule.key)} is in {both}")
    return [dict(rows[index]) for index in dict.fromkeys(kept.values())]


def _judged(rows: Sequence[Row], rule: DedupConfig, notices: Sequence[Row]) -> dict[int, int]:
    """Returns, for the index of each row that is not deleted, that of the row kept in its place.

    The engine decides, from columns of numbers that stand in for the rows' Python values.
    """
    deletes = rule.deletes or DeletesConfig(table="", key=rule.key, order_by=rule.order_by)
    _require(notices, [*deletes.key, *deletes.order_by], deletes.table)
    sides = (rows, rule), (notices, deletes)
    keys = _key_numbers([key_of(row, of.key) for some, of in sides for row in some])
    order_by = {
        f"order {n}": _sortable([row.get(of.order_by[n]) for some, of in sides for row in some])
        for n in range(len(rule.order_by))
    }
    events = pl.LazyFrame({"key": pl.Series(keys, dtype=pl.Int64), **order_by})
    events = events.with_row_index(ID).with_columns(pl.lit(0).alias(name) for name in (FILE, LINE))
    stand_in = DedupConfig(
        key=["key"],
        order_by=list(order_by),
        strategy="last_wins" if rule.strategy == "last_wins" else "first_wins",
        deletes=DeletesConfig(table="", key=["key"], order_by=list(order_by)) if notices else None,
    )
    judged = judge(events.head(len(rows)), events.slice(len(rows)), stand_in, "", "UTC")
    return dict(judged.drop_nulls(INTO).sort(ID).select(ID, INTO).iter_rows())


def _key_numbers(keys: list[tuple[Hashable, ...]]) -> list[int | None]:
    """Returns a number for each key, the same for equal keys, and None for a blank one."""
    numbers = {key: n for n, key in enumerate(dict.fromkeys(keys)) if not all(map(_is_blank, key))}
    return list(map(numbers.get, keys))


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _sortable(values: list[Any]) -> pl.Series:
    """Returns a column that sorts as the values do: text as it is, or else their ranks."""
    filled = [value for value in values if value is not None]
    if all(isinstance(value, str) for value in filled):
        return pl.Series(values, dtype=pl.String)
    filled.sort()
    ranks = (None if value is None else bisect_left(filled, value) for value in values)
    return pl.Series(ranks, dtype=pl.Int64)


def apply_cascade_dedup(
    tables: Mapping[str, Sequence[Row]],
    dedup_config: DedupConfig,
    fk_map: Mapping[str, Columns],
    root_table: str,
    primary_keys: Mapping[str, Columns] | None = None,
) -> Tables:
    """Dedups the root table, then drops the orphans and duplicates of each table below it.

    `fk_map` gives a child table's join columns. Its parent is the table that has them as its key.
    """
    config, primary_keys = dedup_config, primary_keys or {}
    if config.children == "replace" or (config.deletes and not config.deletes.order_by):
        raise CombineError(
            "plain rows do not say which copy or file they came from, which children: replace and "
            "deletes without order_by need; use BatchFlattener or run"
        )
    _check_names(tables, config, fk_map, root_table, primary_keys)
    result = {name: [dict(row) for row in rows] for name, rows in tables.items()}
    notices = tables.get(config.deletes.table, ()) if config.deletes else ()
    result[root_table] = _winners(result[root_table], config, notices)
    if not config.cascade:
        return result

    keys = {name: _as_list(columns) for name, columns in primary_keys.items()}
    keys |= {name: each.key for name, each in config.tables.items()} | {root_table: config.key}
    joins = {name: _as_list(columns) for name, columns in fk_map.items() if name in tables}
    joins.pop(root_table, None)
    for name, join in joins.items():
        _require(result[name], join, name)
    strategies = {root_table: config.strategy}
    while joins:
        name, parent = _next_child(result, joins, keys, list(strategies))
        join = joins.pop(name)
        parents = {key_of(row, join) for row in result[parent]}
        rows = [row for row in result[name] if key_of(row, join) in parents]
        override = config.tables.get(name)
        strategies[name] = (override and override.strategy) or strategies[parent]
        key = keys.get(name) or list(dict.fromkeys(column for row in rows for column in row))
        result[name] = rows and apply_dedup(
            rows, DedupTableConfig(key=key, strategy=strategies[name])
        )
    return result


def _check_names(
    tables: Mapping[str, Sequence[Row]],
    config: DedupConfig,
    fk_map: Mapping[str, Columns],
    root_table: str,
    primary_keys: Mapping[str, Columns],
) -> None:
    if root_table not in tables:
        raise CombineError(f"there is no table {root_table!r}{suggest(root_table, tables)}")
    if config.table not in (None, root_table):
        raise CombineError(f"the rule is for the table {config.table!r}; give that as root_table")
    notices = [config.deletes.table] if config.deletes else []
    joined, keyed = [root_table, *fk_map, *notices], [root_table, *primary_keys, *config.tables]
    unknown = [name for name in joined if name not in tables]
    check_table_names(unknown, [name for name in tables if name not in joined])
    unknown = [name for name in keyed if name not in (*tables, *joined)]
    check_table_names(unknown, [name for name in tables if name not in keyed])


def _next_child(
    tables: Tables, joins: dict[str, list[str]], keys: dict[str, list[str]], done: list[str]
) -> tuple[str, str]:
    """Returns a table of `joins` whose parent is `done`, and that parent.

    If no table has the join columns as its key, any table that has them will do.
    """
    pairs = [(name, parent) for name in joins for parent in done]
    by_key = (pair for pair in pairs if set(keys.get(pair[1], ())) == set(joins[pair[0]]))
    unkeyed = (
        (name, parent)
        for name, parent in pairs
        if not any(set(keys.get(other, ())) == set(joins[name]) for other in joins if other != name)
        and all(column in row for row in tables[parent][:1] for column in joins[name])
    )
    if found := next(by_key, None) or next(unkeyed, None):
        return found
    name = next(iter(joins))
    raise CombineError(f"no table has {', '.join(joins[name])}, which {name} joins on, as its key")


def _require(rows: Sequence[Row], names: Sequence[str], table: str | None = None) -> None:
    for name in names:
        if rows and not any(name in row for row in rows):
            of = f" of {table}" if table else ""
            raise CombineError(f"no row{of} has the column {name!r}{suggest(name, rows[0])}")


def _place(rows: Sequence[Row], index: int) -> str:
    file = rows[index].get("_file") or rows[index].get("source_file")
    return f"{file} (row {index + 1})" if file else f"row {index + 1}"


def _as_list(columns: Columns) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)
