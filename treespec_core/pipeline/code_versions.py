"""The version of a step's code, which ignores the memos and counters that the step updates."""

from collections.abc import Iterator
from contextlib import contextmanager

from treespec_core.pipeline.builder import PipelineSpec
from treespec_core.pipeline.fingerprints import code_fingerprint
from treespec_core.pipeline.steps import StepDefinition

_own_changes: dict[str, dict[str, str]] = {}
"""For each step that changes what it names: its latest fingerprint, mapped to its version."""


@contextmanager
def code_version(pipeline: PipelineSpec, step: StepDefinition) -> Iterator[str | None]:
    """Yields the version, or None if it is unknown. Run the step inside the block.

    Other steps that keep such state are watched too, since they may share it with this one.
    """
    steps = (each for each in pipeline.steps.values() if each is step or each.name in _own_changes)
    before = {each.name: code_fingerprint(each.fn) for each in steps if each.cache_ttl}
    versions = {n: _own_changes.get(n, {}).get(old, old) for n, old in before.items() if old}
    try:
        yield versions.get(step.name)
    finally:
        for name, version in versions.items():
            if (after := code_fingerprint(pipeline.steps[name].fn)) and after != before[name]:
                _own_changes[name] = {after: version}
