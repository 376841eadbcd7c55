"""Loading an XML Schema, even one that breaks a rule which does not bear on tables."""

import logging
import re
import warnings
from pathlib import Path
from typing import Any

import xmlschema

from treespec_core.errors import TreespecError

_IS_MISSING = re.compile(r"unknown|missing|not found|not in (the )?namespace map|not been imported")


def load_schema(path: Path) -> Any:
    """Returns the schema, and logs one line for each kind of flaw in it."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            schema = xmlschema.XMLSchema11(str(path), allow="local", validation="lax")
    except (xmlschema.XMLSchemaException, OSError, SyntaxError) as error:
        raise TreespecError(f"{path}: cannot read the schema: {_first_line(error)}") from None
    if not schema.root.tag.endswith("XMLSchema}schema"):
        raise TreespecError(f"{path}: cannot read the schema: its root is not xs:schema")
    errors = schema.maps.all_errors
    for cause in filter(_IS_MISSING.search, map(_first_line, errors)):
        raise TreespecError(
            f"{path}: cannot read the schema: {cause}; "
            "it and all that it imports must be local XSD files"
        )
    notes = [
        *(_plain_warning(str(each.message)) for each in caught),
        *map(_plain_error, errors[:1]),
    ]
    for note in dict.fromkeys(notes):
        logging.getLogger(__name__).warning("%s: %s", path, note)
    return schema


def _first_line(error: Exception) -> str:
    return (getattr(error, "message", None) or str(error)).splitlines()[0].rstrip(".:")


def _plain_warning(text: str) -> str:
    if found := re.search(r"access to (?:\w+ )*?resource '?([^' ]+)", text):
        return f"cannot read {found[1].removeprefix('file://')}, which it imports and does not use"
    return text.splitlines()[0]


def _plain_error(error: Exception) -> str:
    is_of_model = isinstance(error, xmlschema.XMLSchemaModelError)
    cause = "a content model is ambiguous" if is_of_model else _first_line(error)
    return f"it is not a valid schema ({cause}), and is read all the same"
