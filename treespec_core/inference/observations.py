"""Saving summaries between runs, so that inferring again reads only the new files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from pydantic import TypeAdapter, ValidationError

from treespec_core.inference.summary import Summary

VERSION = 4
"""The version of the summaries and of the inference rules. A store with another starts over."""

_SMALL_BYTES = 2**23
_MOST_SMALL = 8


@dataclass
class Observation:
    """The summary of a batch of files. It is discarded whole when any of them changes."""

    versions: dict[str, str] = field(default_factory=dict)
    """The version of each source file, by key."""
    size: int = 0
    summary: Summary = field(default_factory=Summary)

    def is_current(self, versions: Mapping[str, str]) -> bool:
        return self.versions.items() <= versions.items()


def merged(observations: Iterable[Observation]) -> Observation:
    whole = Observation()
    for each in observations:
        whole.versions |= each.versions
        whole.size += each.size
        whole.summary.merge(each.summary)
    return whole


def dump_observations(observations: list[Observation]) -> bytes:
    """Returns JSON. Small observations are merged, or every run would leave one more to load."""
    if len(small := [each for each in observations if each.size < _SMALL_BYTES]) > _MOST_SMALL:
        observations = [merged(small), *(e for e in observations if e.size >= _SMALL_BYTES)]
    return _adapter().dump_json({VERSION: observations}, exclude_defaults=True)


def load_observations(data: bytes) -> list[Observation]:
    """Returns no observations for damaged data or another version, so that files are read again."""
    try:
        return _adapter().validate_json(data).get(VERSION, [])
    except ValidationError:
        return []


@cache
def _adapter() -> TypeAdapter[dict[int, list[Observation]]]:
    return TypeAdapter(dict[int, list[Observation]])
