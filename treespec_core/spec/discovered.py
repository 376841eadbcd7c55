"""The columns of open nodes.

While a file is flattened, such a column is known by its path: `. address @kind`. It gets a short
name when files are combined, from all the paths in use and the names that are published.
"""

import re
from collections.abc import Iterable, Mapping

from xxhash import xxh3_64_hexdigest

from treespec_core.spec.json_elements import element_name, member_name
from treespec_core.spec.paths import combining_marks
from treespec_core.spec.routes import Format, Match, Route, split_tag

OWN_TEXT = "."
MAX_NAME_BYTES = 63


def discovered_path(parent: str, step: str) -> str:
    return f"{parent} {step}"


def is_discovered(column: str) -> bool:
    return column == OWN_TEXT or column.startswith(f"{OWN_TEXT} ")


def _steps(path: str) -> list[str]:
    return path.split(" ")[1:]


def display_path(path: str) -> str:
    steps = (member_name(re.sub(r"\{.*\}", "", step)) for step in _steps(path))
    return "/".join(steps) or OWN_TEXT


def path_for_name(name: str) -> str:
    """Returns the path at which to write a column that no document has had."""
    return discovered_path(OWN_TEXT, element_name(name))


def route_of(path: str, format: Format) -> Route:
    def match(step: str) -> Match:
        uri, name = split_tag(step.removeprefix("@"))
        return Match((name,), uri or None)

    steps = _steps(path)
    if steps and steps[-1].startswith("@") and format == "xml":
        return Route(tuple(map(match, steps[:-1])), match(steps[-1]))
    return Route(tuple(map(match, steps)))


def name_columns(
    staged: Iterable[str], taken: Iterable[str] = (), published: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Names the columns that are staged under a path, or under the name that a hook gave them.

    A published name never goes to another column. If new columns would share a name, a hook's
    column gets it, or else the simplest path.
    """
    used = set(taken)
    names = {column: name for column, name in (published or {}).items() if name not in used}
    used |= set(names.values())
    for column in sorted(wanted := set(staged), key=_plainest_first):
        if column not in names:
            names[column] = _free_name(column, used)
            used.add(names[column])
    return {column: name for column, name in names.items() if column in wanted}


def _plainest_first(column: str) -> tuple[object, ...]:
    return is_discovered(column), column.count(" "), "@" in column, "{" in column, column


def _free_name(column: str, used: set[str]) -> str:
    name, is_too_long = column, False
    if is_discovered(column):
        name = display_path(column).replace("@", "")
        name = re.sub(rf"[^\w\-. {combining_marks(name)}]+", "_", name)
        name = name.lstrip("_. ") or "value"
        if name in used and column.rpartition(" ")[2].startswith("@"):
            name += "_attribute"
        is_too_long = len(name.encode()) > MAX_NAME_BYTES
    if name in used or is_too_long:
        stem = name.encode()[: MAX_NAME_BYTES - 7].decode(errors="ignore")
        name = f"{stem}_{xxh3_64_hexdigest(column.encode())[:6]}"
    return name
