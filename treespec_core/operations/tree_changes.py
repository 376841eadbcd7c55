"""Which source files a combine has to read, and whose trees it changes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from treespec_core.combine.descend import is_outermost
from treespec_core.flatten.results import Flattened
from treespec_core.operations.job import PreparedJob
from treespec_core.sources.source_columns import source_values
from treespec_core.spec.columns import FILE, ID, PARENT_ID, TREE
from treespec_core.store.manifest import CombinedFile, CombinedFiles
from treespec_core.store.receipts import Receipt, hash_of
from treespec_core.store.snapshots import Snapshot


class TreeChanges:
    def __init__(
        self,
        job: PreparedJob,
        receipts: Sequence[Receipt],
        files: Sequence[Flattened],
        before: Snapshot | None,
    ) -> None:
        self._schema, self._was = job.schema, before.files if before else {}
        self._now: dict[str, CombinedFile] = {}
        columns = job.spec.batching.source_columns
        for receipt, file in zip(receipts, files, strict=True):
            values = source_values(file.file, columns, {}) if columns else None
            version = f"{receipt.segment} {hash_of(values)}" if values else receipt.segment
            if not (known := self._was.get(file.key)) or known.version != version:
                content = hash_of(
                    job.plan_hash, receipt.event, file.content_hash, receipt.rows_erased
                )
                known = CombinedFile(version, content, file.shape, file.content_size)
            self._now[file.key] = known
        self.fresh = {key for key, each in self._now.items() if each is not self._was.get(key)}
        """The files whose rows the tables do not have yet."""
        self.stale = [key for key, each in self._was.items() if each is not self._now.get(key)]
        """The files of which the tables have rows that no longer hold."""
        self._rewritten = [
            key
            for key in self.fresh
            if key not in self._was or self._was[key].content != self._now[key].content
        ]
        self._changed = set(self._rewritten)
        self._roots: Counter[str] = Counter()
        self._roots_gone: Counter[str] = Counter()

    def note(self, table: str, old: pl.LazyFrame | None, new: pl.LazyFrame | None) -> bool:
        """Takes the rows that went and came. Returns whether they differ in their trees."""
        if table not in self._schema.tables:
            return False
        if table == self._schema.root.name:
            for counts, rows in ((self._roots_gone, old), (self._roots, new)):
                if rows is not None:
                    roots = rows.filter(is_outermost(self._schema.root)).group_by(FILE).len()
                    counts.update(dict(roots.collect().rows()))
        if not self._was or (old is None and new is None):
            return False
        was, now = (self._shapes(rows) for rows in (old, new))
        changed = {key for key, _ in was.items() ^ now.items()}
        if new is not None and table in self._schema.adopting_tables:
            hosts = new.filter(pl.col(FILE).is_in(self._rewritten)).select(TREE).unique()
            self._changed.update(hosts.collect().to_series())
        self._changed |= changed
        return bool(changed)

    def _shapes(self, rows: pl.LazyFrame | None) -> dict[str, int]:
        """Returns for each tree a hash of which rows it has, and under which parents."""
        if rows is None:
            return {}
        present = rows.collect_schema()
        place = pl.struct(name for name in (ID, PARENT_ID) if name in present).hash()
        sums = rows.group_by(TREE if TREE in present else FILE).agg(place.sum())
        return dict(sums.collect().rows())

    def page(self, tables_id: str, *, is_whole: bool) -> CombinedFiles:
        """Returns the files that differ. `is_whole` says that every row was replaced."""
        is_horizontal = self._schema.spec.batching.concat == "horizontal"
        page: dict[str, CombinedFile | None] = dict.fromkeys(self._was.keys() - self._now.keys())
        touched = {*self._changed, *self.fresh, *self._roots, *self._roots_gone}
        for key in self._now.keys() if is_whole else touched & self._now.keys():
            now, was = self._now[key], self._was.get(key)
            kept = was.roots - self._roots_gone[key] if was and not is_whole else 0
            tree = hash_of(now.content, tables_id) if key in self._changed or not was else was.tree
            if is_horizontal:
                # Joined rows belong to no one file, so each file's tree is its original.
                entry = replace(now, roots=1, tree=now.content)
            else:
                entry = replace(now, roots=kept + self._roots[key], tree=tree)
            if entry != was:
                page[key] = entry
        return CombinedFiles(page)
