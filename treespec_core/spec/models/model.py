"""The base class of a spec's parts, and the kinds of text that several of them take."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from treespec_core.errors import suggest
from treespec_core.spec.paths import combining_marks, parse_paths


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _column_name(name: str) -> str:
    if not re.fullmatch(r"[^_.*^\x00-\x1f][^\x00-\x1f]*", name):
        raise ValueError(f"{name!r} cannot be a name: start it with a letter or a digit")
    return name


def _table_name(name: str) -> str:
    if not re.fullmatch(rf"[^\W_][\w .\-{combining_marks(name)}]{{0,99}}", name):
        raise ValueError(
            f"{name!r} cannot name a table, which is also a file: use up to 100 letters, digits, "
            "'_', '-', '.' or spaces, and start with a letter or a digit"
        )
    return name


def _path(text: str) -> str:
    parse_paths(text)
    return text


def _joined_paths(value: Any) -> Any:
    is_list = isinstance(value, list) and all(isinstance(each, str) for each in value)
    return " | ".join(value) if is_list else value


def _import_path(text: str) -> str:
    if not re.fullmatch(r"[\w.]+[:.][\w.]+", text):
        raise ValueError(f"{text!r} is not an import path such as my_module:my_object")
    return text


NameList = Annotated[list[str], BeforeValidator(as_list, json_schema_input_type=str | list[str])]
ColumnName = Annotated[str, AfterValidator(_column_name)]
TableName = Annotated[str, AfterValidator(_table_name)]
PathText = Annotated[
    str,
    BeforeValidator(_joined_paths, json_schema_input_type=str | list[str]),
    AfterValidator(_path),
]
ImportPath = Annotated[str, AfterValidator(_import_path)]


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", validate_by_name=True, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in keys and key not in cls.model_fields:
                message = f"unknown key {key!r}{suggest(str(key), keys)}"
                raise PydanticCustomError("unknown_key", "{text}", {"key": key, "text": message})
        return {key: value for key, value in data.items() if value is not None}
