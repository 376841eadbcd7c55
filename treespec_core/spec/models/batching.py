"""The `batching` part of a spec."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from treespec_core.spec.models.model import ColumnName, Model, NameList

FileFormat = Literal["xml", "json", "jsonl"]
Strategy = Literal["first_wins", "last_wins", "error"]
KeyColumns = Annotated[NameList, Field(min_length=1)]
UNION_TAGS = ("(one)", "(several)")


class SourceColumn(Model):
    from_: Literal["filename_stem", "filename", "path", "file_stat", "attribute"] = Field(
        alias="from"
    )
    path: str | None = None
    """For file_stat: mtime, size or ctime. For attribute: a dotted path from the root."""

    @model_validator(mode="after")
    def _path_fits(self) -> Self:
        if self.from_ == "file_stat" and self.path not in ("mtime", "size", "ctime"):
            raise ValueError("from: file_stat needs a path, one of mtime, size and ctime")
        if self.from_ == "attribute" and not self.path:
            raise ValueError("from: attribute needs a path, such as header.batch_id")
        return self


class DedupTableConfig(Model):
    key: KeyColumns
    strategy: Strategy | None = None
    """By default, that of the table above."""


class DeletesConfig(Model):
    table: str
    """The table whose rows are deletion notices."""
    key: KeyColumns
    order_by: NameList = []


class DedupConfig(Model):
    key: KeyColumns
    strategy: Strategy = "first_wins"
    table: str | None = None
    """By default, the root's table."""
    order_by: NameList = []
    """Columns that say which copy is later. Ties go by file order, then by place in the file."""
    cascade: bool = False
    """Whether the tables below follow."""
    children: Literal["merge", "replace"] = "merge"
    """Whether the winner adopts the children of its losing copies."""
    tables: dict[str, DedupTableConfig] = {}
    """Keys that hold across the whole of a table below."""
    deletes: DeletesConfig | None = None
    history: bool = False
    """Also write <table>_history, with every version, for this table and those below it."""

    @model_validator(mode="after")
    def _error_has_no_cascade(self) -> Self:
        if self.strategy == "error" and self.cascade:
            raise ValueError(
                "strategy: error leaves no duplicates for cascade to follow; "
                "remove cascade, or choose first_wins or last_wins"
            )
        return self


def _one_or_several(value: Any) -> str:
    return UNION_TAGS[isinstance(value, list)]


class BatchingConfig(Model):
    source: str | list[str] | None = None
    """A glob, folder or fsspec URL, or a list of them."""
    format: FileFormat | None = None
    """How to read the files whose names do not say. By default, as XML."""
    source_columns: dict[ColumnName, SourceColumn] = {}
    inject_into: str | list[str] = "all"
    """Which tables get the source columns: all, root_only, or a list of tables."""
    concat: Literal["vertical", "horizontal"] = "vertical"
    partition_key: str | None = None
    """The root column that labels each tree in build_batch. By default, the file's key."""
    dedup: (
        Annotated[
            Annotated[DedupConfig, Tag("(one)")] | Annotated[list[DedupConfig], Tag("(several)")],
            Discriminator(_one_or_several),
        ]
        | None
    ) = None
    schedule: str | None = None
    """A cron expression for Dagster's schedule."""

    @property
    def rules(self) -> list[DedupConfig]:
        return [self.dedup] if isinstance(self.dedup, DedupConfig) else self.dedup or []
