"""The columns of open nodes.

While a file is flattened, such a column is known by its path: `. address @kind`. It gets a short
name when files are combined, from all the paths in use, so that no file's names depend on
which files came before it.
"""

import re
from collections.abc import Iterable

from xxhash import xxh3_64_hexdigest

from treespec_core.spec.json_elements import element_name, member_name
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
    """The path at which a column that no document has shown is written."""
    return discovered_path(OWN_TEXT, element_name(name))


def route_of(path: str, format: Format) -> Route:
    def match(step: str) -> Match:
        uri, name = split_tag(step.removeprefix("@"))
        return Match((name,), uri or None)

    steps = _steps(path)
    if steps and steps[-1].startswith("@") and format == "xml":
        return Route(tuple(map(match, steps[:-1])), match(steps[-1]))
    return Route(tuple(map(match, steps)))


def name_columns(paths: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """Path to name. Where names collide, the plainest path keeps the plain one."""
    names: dict[str, str] = {}
    used = set(taken)
    for path in sorted(paths, key=lambda path: (path.count(" "), "@" in path, "{" in path, path)):
        shown = display_path(path)
        name = "value" if path == OWN_TEXT else re.sub(r"[^\w\-. ]+", "_", shown.replace("@", ""))
        name = name.lstrip("_. ") or "value"
        if name in used and _steps(path) and _steps(path)[-1].startswith("@"):
            name += "_attribute"
        if name in used or len(name.encode()) > MAX_NAME_BYTES:
            stem = name.encode()[: MAX_NAME_BYTES - 7].decode(errors="ignore")
            name = f"{stem}_{xxh3_64_hexdigest(path.encode())[:6]}"
        used.add(name)
        names[path] = name
    return names
