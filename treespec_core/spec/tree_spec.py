"""A whole spec, and the two ways to load one."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import PrivateAttr, ValidationError, model_validator
from pydantic_core import ErrorDetails

from treespec_core.errors import SpecError, suggest
from treespec_core.spec.contract_problems import Location
from treespec_core.spec.document_schemas import load_document_schema
from treespec_core.spec.fetch_config import FetchConfig
from treespec_core.spec.imports import import_object
from treespec_core.spec.models import (
    UNION_TAGS,
    BatchingConfig,
    CodeList,
    ImportPath,
    Meta,
    Model,
    NodeSpec,
    TableName,
)
from treespec_core.spec.store_config import StoreConfig
from treespec_core.spec.validation import find_problems
from treespec_core.spec.yaml_text import YamlText


class TreeSpec(Model):
    """How documents become tables."""

    meta: Meta
    nodes: dict[str, NodeSpec]
    fetch: FetchConfig | None = None
    """The URLs that source files come from."""
    batching: BatchingConfig = BatchingConfig()
    store: StoreConfig = StoreConfig()
    code_lists: dict[TableName, CodeList] = {}
    """Dimension tables, published with the rest, and the coded columns that point to them."""
    checks: dict[TableName, str] = {}
    """Name to SQL query. A version is published only if none of them gives a row."""
    pipeline: ImportPath | None = None
    """A PipelineSpec to run after combine, as module:name."""
    destinations: dict[TableName, str] = {}
    """Name to URL: where Dagster delivers the tables. ${NAME} reads the environment."""

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @model_validator(mode="after")
    def _reads_what_is_fetched(self) -> Self:
        if self.fetch and not self.batching.source:
            self.batching = self.batching.model_copy(update={"source": self.fetch.into})
        return self

    @property
    def folder(self) -> Path:
        """Where the spec's relative paths start."""
        return self._folder

    @property
    def dtd_path(self) -> Path | None:
        return self.folder / self.meta.dtd if self.meta.dtd else None

    @property
    def schema_paths(self) -> list[Path]:
        return [self.folder / name for name in self.meta.validate_]

    @classmethod
    def from_yaml(cls, path: str | PathLike[str]) -> Self:
        text = YamlText(Path(path))
        spec, problems = cls._read(text.data, Path(path).absolute().parent)
        if spec is None or (problems := problems or spec._outside_problems()):
            lines = sorted((text.line_of(at), _describe(at, why)) for at, why in problems)
            raise SpecError("\n".join(f"{path}, line {line}: {why}" for line, why in lines))
        return spec

    @classmethod
    def from_dict(cls, d: Mapping[str, Any], folder: str | PathLike[str] = ".") -> Self:
        """Loads a spec from a mapping. Its relative paths start at `folder`."""
        spec, problems = cls._read(dict(d), Path(folder).absolute())
        if spec is None or problems:
            raise SpecError("\n".join(_describe(at, why) for at, why in problems))
        return spec

    @classmethod
    def from_saved(cls, data: Mapping[str, Any], folder: str) -> Self:
        """Loads a spec that a store was written with, even if a later release would refuse it."""
        spec = cls.model_validate(data, context={"is_saved": True})
        spec._folder = Path(folder).absolute()
        return spec

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)

    @classmethod
    def _read(cls, data: Any, folder: Path) -> tuple[Self | None, list[tuple[Location, str]]]:
        if not isinstance(data, dict):
            return None, [((), "a spec is a mapping with the keys meta and nodes")]
        try:
            spec = cls.model_validate(data)
        except ValidationError as error:
            return None, [_problem(details) for details in error.errors()]
        spec._folder = folder
        return spec, find_problems(spec)

    def _outside_problems(self) -> list[tuple[Location, str]]:
        """Returns the problems with the files and modules that the spec names."""
        problems: list[tuple[Location, str]] = []
        if self.dtd_path and not self.dtd_path.is_file():
            problems.append((("meta", "dtd"), f"there is no file {self.dtd_path}"))
        for path in self.schema_paths:
            try:
                load_document_schema(path, False)
            except SpecError as error:
                problems.append((("meta", "validate"), str(error)))
        imports: dict[Location, str | None] = {
            ("meta", key): getattr(self.meta, key) for key in ("hooks", "parser", "classes")
        }
        for at, name in (imports | {("pipeline",): self.pipeline}).items():
            try:
                if name:
                    import_object(name, self.folder)
            except SpecError as error:
                problems.append((at, str(error)))
        return problems


SpecLike = TreeSpec | str | PathLike[str]


def as_spec(spec: SpecLike) -> TreeSpec:
    return spec if isinstance(spec, TreeSpec) else TreeSpec.from_yaml(spec)


def _problem(details: ErrorDetails) -> tuple[Location, str]:
    at = tuple(part for part in details["loc"] if part not in (*UNION_TAGS, "[key]"))
    context = details.get("ctx", {})
    match details["type"]:
        case "unknown_key":
            return (*at, context["key"]), context["text"]
        case "missing":
            return at[:-1], f"the key {at[-1]!r} is missing"
        case "literal_error":
            choices = re.findall(r"'([^']*)'", context["expected"])
            word = str(details["input"])
            return at, f"unknown choice {word!r}{suggest(word, choices)}"
        case "model_type" | "dict_type":
            return at, "expected keys and values here; check the indentation"
    return at, details["msg"].removeprefix("Value error, ")


def _describe(at: Location, why: str) -> str:
    return f"{'.'.join(map(str, at))}: {why}" if at else why
