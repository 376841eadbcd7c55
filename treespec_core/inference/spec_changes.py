"""The difference between two specs, in a few lines."""

from collections.abc import Iterable, Iterator

from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.tree_spec import TreeSpec

_MOST_NAMES = 8


def describe_changes(old: TreeSpec, new: TreeSpec) -> list[str]:
    """Returns lines on the changed tables, columns and types, or none if both specs agree."""
    before, after = Schema(old).tables, Schema(new).tables
    lines = [
        *_listed("new table", (name for name in after if name not in before)),
        *_listed("removed table", (name for name in before if name not in after)),
    ]
    for name, table in after.items():
        if name in before and (changes := "; ".join(_table_changes(before[name], table))):
            lines.append(f"{name}: {changes}")
    return lines


def _table_changes(old: Table, new: Table) -> Iterator[str]:
    before = {field.path: name for name, field in old.fields.items()}
    after = {field.path: name for name, field in new.fields.items()}
    was_read = {
        **{name: path for path, name in before.items()},
        **{k.member: k.path for k in old.down},
    }
    is_read = {
        **{name: path for path, name in after.items()},
        **{k.member: k.path for k in new.down},
    }
    for name, path in is_read.items():
        if path and path.startswith(start := f"{was_read.get(name)} | "):
            yield f"{name} is also read from {path.removeprefix(start)}"
            if name in old.fields:
                before[path] = before.pop(was_read[name])
    yield from _listed("new column", (name for path, name in after.items() if path not in before))
    yield from _listed("removed column", (n for path, n in before.items() if path not in after))
    for path, name in after.items():
        if path in before:
            if before[path] != name:
                yield f"{before[path]} is now named {name}"
            was, now = old.fields[before[path]].type, new.fields[name].type
            if was != now:
                yield f"{name} was {was} and is now {now}"
    yield from _listed("new parent", (name for name in new.parents if name not in old.parents))
    if new.is_root:
        yield from _listed("new root element", (e for e in new.elements if e not in old.elements))
    single = {link.path for link in old.down if not link.many}
    yield from (
        f"{link.member} now repeats" for link in new.down if link.many and link.path in single
    )


def _listed(label: str, names: Iterable[str]) -> Iterator[str]:
    if found := list(names):
        rest = f" and {len(found) - _MOST_NAMES} more" if len(found) > _MOST_NAMES else ""
        yield f"{label}{'s' * (len(found) > 1)} {', '.join(found[:_MOST_NAMES])}{rest}"
