"""`${NAME}` in the place of a source or a store, which can so differ by environment."""

import os
import re

from treespec_core.errors import TreespecError

VARIABLE = re.compile(r"\$\{(\w+)\}")


def fill_variables(text: str, setting: str) -> str:
    """Refuses an empty variable too, which would turn `${DATA}/**` into the whole disk."""

    def value_of(found: re.Match[str]) -> str:
        if not (value := os.environ.get(found[1])):
            raise TreespecError(f"{setting}: set the environment variable {found[1]}")
        return value

    return VARIABLE.sub(value_of, text)
