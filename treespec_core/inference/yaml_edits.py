"""Changing a YAML text in place, so that its comments and layout stay as the user left them."""

from collections.abc import Sequence

import yaml

from treespec_core.errors import SpecError
from treespec_core.inference.entries import Entry, block_lines, flow_text
from treespec_core.spec.yaml_text import nodes_of


class YamlEdits:
    def __init__(self, text: str) -> None:
        self._text = text if text.endswith("\n") else f"{text}\n"
        root = nodes_of(self._text)
        assert root
        self._root: yaml.Node = root
        self._edits: list[tuple[int, int, str]] = []

    @property
    def has_any(self) -> bool:
        return bool(self._edits)

    def result(self) -> str:
        """Returns the edited text. Additions at one position keep the order they were made in."""
        pieces, done = [], 0
        for start, end, text in sorted(self._edits, key=lambda edit: edit[0]):
            pieces += [self._text[done:start], text]
            done = end
        return "".join([*pieces, self._text[done:]])

    def is_mapping(self, at: Sequence[str]) -> bool:
        found = self._find(at)
        return found is not None and isinstance(found[1], yaml.MappingNode) and bool(found[1].value)

    def put(self, at: Sequence[str], value: str) -> None:
        """Gives the key a new value on one line."""
        if found := self._find(at):
            self._edits.append((found[0].end_mark.index, _end_of(found[1]), f": {value}"))
        else:
            self.add(at[:-1], [Entry(at[-1], value)])

    def add(self, at: Sequence[str], entries: list[Entry], gap: str = "") -> None:
        """Adds to the end of a mapping, which need not be there yet. `gap` goes before each."""
        if not entries:
            return
        if not (found := self._find(at)):
            self.add(at[:-1], [Entry(at[-1], entries)])
            return
        key, mapping = found
        if isinstance(mapping, yaml.MappingNode) and mapping.value:
            first, end = mapping.value[0][0], _end_of(mapping.value[-1][1])
            if mapping.flow_style:
                self._edits.append((end, end, f", {flow_text(entries)}"))
            else:
                self._add_lines(end, first.start_mark.column, entries, gap)
        elif (parent := self._find(at[:-1])) and not getattr(parent[1], "flow_style", False):
            self._edits.append((key.end_mark.index, _end_of(mapping), ":"))
            self._add_lines(_end_of(mapping), key.start_mark.column + 2, entries, gap)
        else:
            self.put(at, f"{{{flow_text(entries)}}}")

    def _add_lines(self, after: int, indent: int, entries: list[Entry], gap: str) -> None:
        end = self._text.index("\n", after - 1)
        blocks = ("\n".join(block_lines([entry], " " * indent)) for entry in entries)
        self._edits.append((end, end, "".join(f"\n{gap}{block}" for block in blocks)))

    def _find(self, at: Sequence[str]) -> tuple[yaml.Node, yaml.Node] | None:
        key = value = self._root
        for name in at:
            pairs = value.value if isinstance(value, yaml.MappingNode) else []
            if not (found := next((pair for pair in pairs if pair[0].value == name), None)):
                if any(other.value == "<<" for other, _ in pairs):
                    raise _shared(key)
                return None
            key, value = found
            if value.start_mark.index < key.start_mark.index:
                raise _shared(key)
        return key, value


def _end_of(node: yaml.Node) -> int:
    """Returns where a node's last value ends. A block's end mark lies past trailing comments."""
    if not isinstance(node, yaml.CollectionNode) or node.flow_style:
        return int(node.end_mark.index)
    if isinstance(node, yaml.SequenceNode):
        return _end_of(node.value[-1])
    key, value = node.value[-1]
    if value.start_mark.index < key.start_mark.index:
        raise _shared(key)
    return _end_of(value)


def _shared(key: yaml.Node) -> SpecError:
    return SpecError(
        f"line {key.start_mark.line + 1}: an update cannot add to what a YAML alias shares; "
        "write it out in full"
    )
