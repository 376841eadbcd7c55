"""The `meta` part of a spec."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from treespec_core.spec.models.model import ImportPath, Model, NameList, as_list
from treespec_core.spec.paths import parse_paths
from treespec_core.spec.variables import VARIABLE
from treespec_core.spec.zones import check_zone


def _root_path(text: str) -> str:
    parse_paths(text.removeprefix("/"))
    return text


def _key(text: str) -> str:
    if "$" in text and not VARIABLE.fullmatch(text):
        raise ValueError("name one environment variable and nothing else, as in ${REDACT_KEY}")
    return text


class Meta(Model):
    name: str = Field(min_length=1)
    """The spec's name, which also prefixes its Dagster assets."""
    root_element: str
    """The node that a document's root is."""
    propagate_keys: NameList = []
    """Columns copied from the nearest ancestor that has them into every row below it."""
    namespaces: dict[str, str] = {}
    """Prefix to URI, for paths. An empty URI stands for no namespace."""
    dtd: str | None = None
    """A local DTD that supplies entities and attribute defaults."""
    unmapped: Literal["keep", "drop", "error"] = "keep"
    """What happens to content that no field or child takes."""
    bad_values: Literal["reject", "error"] = "reject"
    """What happens to text that does not fit its type."""
    timezone: Annotated[str, AfterValidator(check_zone)] = "UTC"
    """The zone of times written with no offset."""
    hooks: ImportPath | None = None
    """A HookRegistry, as module:name."""
    parser: ImportPath | None = None
    """A function (path, root_class) that reads a source file into a tree, as module:name."""
    classes: ImportPath | None = None
    """A mapping of node names to dataclasses, as module:name."""
    validate_: NameList = Field(default=[], alias="validate")
    """A local XSD or JSON Schema that each document must fit, or several."""
    broken_rules: Literal["fail", "quarantine", "warn"] = "fail"
    """Whether a broken rule fails its file, holds its record back, or is only reported."""
    redact: Annotated[
        list[Annotated[str, AfterValidator(_root_path)]],
        BeforeValidator(as_list, json_schema_input_type=str | list[str]),
    ] = []
    """Paths from the root that are removed before anything is written, mapped or not."""
    redact_key: Annotated[str, Field(min_length=1), AfterValidator(_key)] | None = Field(
        default=None, repr=False
    )
    """The secret for `redact: hash`, as ${NAME} of an environment variable."""
