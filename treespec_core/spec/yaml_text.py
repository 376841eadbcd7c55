"""Reading a spec's YAML, and finding the line of a key in it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from yaml.constructor import SafeConstructor

from treespec_core.errors import SpecError

T = TypeVar("T")

_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


class _Words:
    """Leaves `on`, `no` and `010` as typed: the models know which keys want a number or a flag."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (_NULL, _MERGE)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _parsed(read: Callable[[Any], T]) -> T:
    """libyaml is many times as fast. PyYAML's own parser accepts more, and says more of errors."""
    with suppress(yaml.YAMLError):
        return read(type("Loader", (_Words, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), {}))
    return read(type("Loader", (_Words, yaml.SafeLoader), {}))


def nodes_of(text: str | bytes) -> yaml.Node | None:
    return _parsed(lambda loader: yaml.compose(text, loader))


def tokens_of(text: str) -> list[yaml.Token]:
    return _parsed(lambda loader: list(yaml.scan(text, loader)))


def _check_keys(node: yaml.Node, seen: set[yaml.Node]) -> None:
    """Refuses a key that is given twice, and makes the key `null` a word."""
    if not isinstance(node, yaml.CollectionNode) or node in seen:
        return
    seen.add(node)
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_keys(item, seen)
        return
    lines: dict[str, int] = {}
    for key, value in node.value:
        if key.tag == _NULL:
            key.tag = yaml.SafeLoader.DEFAULT_SCALAR_TAG
        if (name := str(key.value)) in lines:
            problem = f"the key {name!r} is given twice, first on line {lines[name]}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        lines[name] = key.start_mark.line + 1
        _check_keys(value, seen)


@lru_cache(maxsize=8)
def _loaded(text: bytes | str) -> tuple[yaml.Node | None, Any]:
    """Remembers its results, since each tick of a sensor reads the spec again."""
    if not (root := nodes_of(text)):
        return None, None
    _check_keys(root, set())
    return root, SafeConstructor().construct_document(root)


class YamlText:
    def __init__(self, path: Path, text: str | None = None) -> None:
        """Loads the file at `path`, or `text` in its place."""
        try:
            self._root, data = _loaded(path.read_bytes() if text is None else text)
            self.data = deepcopy(data)
        except OSError as error:
            raise SpecError(f"{path}: cannot read the spec: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            line, cause = _pasted_mark(error, line) or (line, _explain(error))
            raise SpecError(f"{path}, line {line}: {cause}") from None
        except yaml.YAMLError as error:
            cause = str(error).splitlines()[0]
            raise SpecError(f"{path}: {cause}; save the spec as UTF-8 text") from None

    def line_of(self, location: Sequence[str | int]) -> int:
        """Returns the line of the deepest key or item of `location` that the text has."""
        node, line = self._root, 0
        for part in location:
            if isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == part:
                        node, line = value, key.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                node = node.value[part]
                line = node.start_mark.line
        return line + 1


def _pasted_mark(error: yaml.MarkedYAMLError, line: int) -> tuple[int, str] | None:
    """Finds debris from pasting a web page, on or just before the line that failed."""
    text = error.problem_mark.buffer if error.problem_mark else None
    for number, content in list(enumerate((text or "").split("\n"), 1))[max(0, line - 2) : line]:
        if "\N{NO-BREAK SPACE}" in content:
            return number, "there is a no-break space here; replace it with a plain one"
        if content.startswith("```"):
            return number, "this line is Markdown's, not YAML; remove it"
    return None


def _explain(error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or ""
    if "'\\t'" in problem:
        return "YAML does not allow a tab here; indent with spaces"
    if "cannot start any token" in problem or "alias" in f"{problem} {error.context}":
        return f"{problem}; put quotes around a value that starts with @, % or *"
    if "but got '['" in problem:
        return f"{problem}; inside {{...}}, put quotes around a path that has a condition"
    return " ".join(filter(None, [error.context, problem]))
