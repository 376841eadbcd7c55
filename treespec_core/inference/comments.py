"""Carrying a user's comments from one inferred spec over to the next."""

import re
from collections.abc import Collection, Iterator

import yaml

from treespec_core.inference.footer import split_checksum, split_footer
from treespec_core.spec.yaml_text import nodes_of, tokens_of

_COMMENT = re.compile(r"#.*")
_COUNTS = re.compile(r"# (?:[\d,]+ rows?|<?\d+%)")

_Keys = tuple[str, ...]


def comments_in(text: str) -> list[str]:
    return [comment for _, comment in _comments(text)]


def with_comments_of(old: str, new: str, inferred: Collection[str]) -> str:
    """Puts each comment of `old` above its key in `new`, except those that inference wrote.

    A comment whose key is gone goes above the nearest enclosing key.
    """
    old, _ = split_footer(split_checksum(old)[0])
    lines, kept = new.split("\n"), comments_in(new)
    starts, places = list(_key_lines(old)), dict(_key_lines(new))
    added: dict[int, str] = {}
    for line, comment in _comments(old):
        if comment not in inferred and comment not in kept and not _COUNTS.fullmatch(comment):
            keys = next((keys for keys, start in starts if start >= line), starts[-1][0])
            while keys and keys not in places:
                keys = keys[:-1]
            at = places[keys] if keys and line > starts[0][1] else 0
            margin = " " * (len(lines[at]) - len(lines[at].lstrip()))
            added[at] = f"{added.get(at, '')}{margin}{comment}\n"
    return "\n".join(added.get(at, "") + line for at, line in enumerate(lines))


def _comments(text: str) -> Iterator[tuple[int, str]]:
    """Yields each comment with its line. Comments are what lies between YAML's tokens."""
    end, line = 0, 0
    for token in tokens_of(text):
        for offset, gap in enumerate(text[end : token.start_mark.index].split("\n")):
            if found := _COMMENT.search(gap):
                yield line + offset, found[0].rstrip()
        if token.end_mark.index > end:
            end, line = token.end_mark.index, token.end_mark.line


def _key_lines(text: str) -> Iterator[tuple[_Keys, int]]:
    def below(node: yaml.Node | None, keys: _Keys) -> Iterator[tuple[_Keys, int]]:
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            yield (*keys, key.value), key.start_mark.line
            yield from below(value, (*keys, key.value))

    return below(nodes_of(text), ())
