"""Which join keys and propagated keys a child row takes from its parent."""

from treespec_core.spec.schema import Link, Schema


def copied_keys(schema: Schema, link: Link) -> dict[str, str]:
    """Returns each column that the child takes through this link, and the parent's name for it."""
    copied = schema.copied_columns(schema.tables[link.table])
    propagated = {name: name for name in schema.spec.meta.propagate_keys}
    return {name: of for name, of in (propagated | link.join_key).items() if name in copied}
