"""Choosing the root elements that a spec is for."""

from collections.abc import Sequence

from treespec_core.infer.shapes import Shape, shapes_of
from treespec_core.infer.summary import Summary

_USUAL_SHARE = 0.2


def choose_roots(
    summary: Summary, declared: Sequence[Shape] = (), known: Sequence[str] = ()
) -> tuple[list[Shape], dict[str, str]]:
    """The roots, and why each file with another is left out.

    The commonest root is taken, with any that resemble it or that a fair share of files have.
    A schema's roots, if there are any, decide instead. `known` roots are always taken.
    """
    by_name: dict[str, list[Shape]] = {}
    keys: dict[str, list[str]] = {}
    for (format, tag), shape in shapes_of(summary.paths).items():
        name = "JSON" if shape.is_json else f"<{shape.name}>"
        by_name.setdefault(name, []).append(shape)
        keys.setdefault(name, []).extend(summary.files[format, tag])
    if not by_name:
        return list(declared), {}

    def weight(name: str) -> tuple[bool, bool, int, int]:
        size = sum(each.facts.count for root in by_name[name] for each in root.descendants())
        return by_name[name][0].is_one_of(known), name != "<html>", len(keys[name]), size

    def parts(name: str) -> set[str]:
        return {each.name for root in by_name[name] for each in root.descendants()}

    main = max(by_name, key=weight)
    usual = min(len(keys[main]), max(2, _USUAL_SHARE * sum(map(len, keys.values()))))

    def belongs(name: str) -> bool:
        if by_name[name][0].is_one_of(known):
            return True
        if declared:
            return any(name == f"<{root.name}>" for root in declared)
        is_alike = 2 * len(parts(name) & parts(main)) > len(parts(name))
        return name == main or (name != "<html>" and (is_alike or len(keys[name]) >= usual))

    roots = [shape for name in by_name if belongs(name) for shape in by_name[name]]
    expected = "which the schema does not declare" if declared else f"and most files have {main}"
    odd = {
        key: f"its root is {name}, {expected}"
        for name in by_name
        if not belongs(name)
        for key in keys[name]
    }
    return [*declared, *roots], odd
