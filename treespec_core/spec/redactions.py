"""What a spec redacts, and the keyed hash that can stand in for a value."""

import hmac
import os
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Self

from treespec_core.errors import SpecError
from treespec_core.spec.models import Meta
from treespec_core.spec.paths import Path, parse_paths
from treespec_core.spec.plan import Plan, Position, TablePlan
from treespec_core.spec.routes import Format, Match, Routes
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.variables import VARIABLE

if TYPE_CHECKING:
    from treespec_core.spec.tree_spec import TreeSpec

HASH = re.compile("[0-9a-f]{64}")
STAND_IN_KEY = "${TREESPEC_REDACT_KEY}"
"""What a store saves in place of a key that is written in the spec."""


@dataclass(frozen=True)
class RedactKey:
    secret: bytes = field(repr=False)

    @classmethod
    def of(cls, meta: Meta) -> Self:
        written = meta.redact_key or ""
        variable = VARIABLE.fullmatch(written)
        if not (secret := os.environ.get(variable[1]) if variable else written):
            name = variable[1] if variable else "that it names"
            raise SpecError(f"meta.redact_key: set the environment variable {name}")
        return cls(os.fsencode(secret))

    def hashed(self, value: str) -> str:
        return hmac.digest(self.secret, value.encode(), "sha256").hex()

    @property
    def fingerprint(self) -> str:
        """Tells keys apart, and gives none away."""
        return self.hashed("\0fingerprint")[:16]


def key_fingerprint(schema: Schema) -> str:
    """Returns an empty text if the spec hashes nothing."""
    return RedactKey.of(schema.spec.meta).fingerprint if has_hashes(schema) else ""


def has_hashes(schema: Schema) -> bool:
    return any("hash" in table.redacted.values() for table in schema.tables.values())


def redactions(schema: Schema) -> set[tuple[str, str]]:
    """Returns each redacted path with what is done to it, whatever tables and columns are named."""
    tables = schema.tables.values()
    return {
        *(("remove", path) for path in schema.spec.meta.redact),
        *(each for t in tables for name in t.redacted for each in redactions_of(t, name)),
    }


def redactions_of(table: Table, column: str) -> set[tuple[str, str]]:
    ways = {table.path, *(f"{table.path} in {link.path or link.member}" for link in table.up[1:])}
    paths = ("/".join(map(str, path)) for path in parse_paths(table.fields[column].path or "."))
    return {(table.redacted[column], f"{way}/{path}") for path in paths for way in ways}


def only_reading(spec: "TreeSpec", unmapped: Literal["keep", "drop"]) -> "TreeSpec":
    """Returns a spec that redacts and refuses nothing, and shows no value to a hook."""
    plain = spec.model_copy(deep=True)
    meta = plain.meta
    meta.redact, meta.validate_, meta.hooks = [], [], None
    meta.unmapped, meta.bad_values, meta.broken_rules = unmapped, "reject", "warn"
    for each in (each for node in plain.nodes.values() for each in (node.fields or {}).values()):
        each.redact = None
    return plain


def paths_to_remove(root: Table, text: str) -> list[Path]:
    """Returns the paths that an entry of `meta.redact` means. It may start with the root's name."""
    paths, name = parse_paths(text.removeprefix("/")), Match(tuple(root.elements), any_case=True)
    from_name = (p[1:] for p in paths if len(p) > 1 and not p[0].selector and name.fits(p[0].name))
    return [*paths, *from_name]


class RemovalPlan(Plan):
    """A plan that knows only some paths of `meta.redact`. Each has a column that is named as it."""

    def __init__(self, schema: Schema, format: Format, paths: list[str]) -> None:
        self._paths = paths
        super().__init__(schema, format)

    def _compile(self, plan: TablePlan, routes: Routes) -> None:
        for text in self._paths if plan.table.is_root else ():
            column = plan.add_column(text, redact="remove")
            ways = routes.from_root(paths_to_remove(plan.table, text))
            plan.starts += [Position(route, column) for route in ways]
