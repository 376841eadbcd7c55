"""Which tables' assets depend on which. Dagster allows no cycle, and a spec may have some."""

from treespec_core import Schema


def table_dependencies(schema: Schema) -> dict[str, list[str]]:
    """Returns the tables with their parents and what they reference, each after all of those."""
    above: dict[str, list[str]] = {name: [] for name in schema.spec.code_lists}
    for table in (table for level in schema.levels for table in level):
        above[table.name] = [name for name in table.parents if name in above]

    def lineage(name: str, found: dict[str, list[str]]) -> dict[str, list[str]]:
        for each in (each for each in above[name] if each not in found):
            lineage(each, found)
        found[name] = above[name]
        return found

    for (name, _), (target, _) in schema.references.items():
        if name not in lineage(target, {}) and target not in above[name]:
            above[name].append(target)
    ordered: dict[str, list[str]] = {}
    for name in above:
        lineage(name, ordered)
    return ordered
