"""The spec's section `store`."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator

from treespec_core.spec.models import Model

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SPAN = re.compile(rf"([0-9]{{1,6}}) ?([{''.join(_UNITS)}])")


def _span(value: Any) -> str:
    text = "0s" if str(value) == "0" else str(value)
    if not _SPAN.fullmatch(text):
        raise ValueError(f"{text!r} is not a length of time such as 7d, 12h, 30m or 0")
    return text


class StoreConfig(Model):
    export: bool | None = None
    """Whether to keep DIR/tables/<table>.parquet current. By default, only on a file system."""
    keep: Annotated[str, BeforeValidator(_span, json_schema_input_type=str | int)] = "7d"
    """How long a version stays readable after the next has replaced it."""

    @property
    def keep_seconds(self) -> float:
        return timedelta(**{_UNITS[self.keep[-1]]: int(self.keep[:-1])}).total_seconds()
