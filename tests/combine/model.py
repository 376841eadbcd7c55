"""The rules of dedup, on whole trees in plain Python, with no code from the engine."""

from dataclasses import dataclass, field, replace


@dataclass
class Item:
    """An element: a patient, an encounter or a diagnosis."""

    key: str | None
    value: str
    children: list["Item"] = field(default_factory=list)
    version: int | None = None
    file: str = ""
    age: tuple = ()
    """Orders it among all items of its level, earliest first."""


TAGS = ["p", "e", "d"]


def markup(item, depth=0):
    attributes = {"key": item.key, "value": item.value, "version": item.version}
    given = "".join(f' {name}="{value}"' for name, value in attributes.items() if value is not None)
    inner = "".join(markup(child, depth + 1) for child in item.children)
    return f"<{TAGS[depth]}{given}>{inner}</{TAGS[depth]}>"


def document(items):
    """An item whose value is "gone" is a deletion notice."""
    parts = (
        markup(i).replace("<p ", "<gone ").replace("</p>", "</gone>")
        if i.value == "gone"
        else markup(i)
        for i in items
    )
    return f"<r>{''.join(parts)}</r>"


def _aged(item, file, age):
    children = [_aged(child, file, (*age, place)) for place, child in enumerate(item.children)]
    return replace(item, file=file, age=age, children=children)


def _when(item):
    return (item.version is not None, item.version or 0)


def _best_first(items, strategy):
    return sorted(items, key=lambda item: item.age, reverse=strategy == "last_wins")


def _groups(items, identity):
    groups = {}
    for item in items:
        groups.setdefault(identity(item), []).append(item)
    return list(groups.values())


def _by_key(item):
    return id(item) if item.key is None else item.key


def expected_trees(files, rule, keyed):
    """By file, its surviving patients. `keyed` says which levels have a primary key."""
    ordered = "order_by" in rule
    everything = [
        _aged(item, name, (_when(item) if ordered else (), name, place))
        for name in sorted(files)
        for place, item in enumerate(files[name])
    ]
    notices = [item for item in everything if item.value == "gone" and item.key is not None]
    copies = [item for item in everything if item.value != "gone"]
    if "deletes" in rule:
        time = _when if "order_by" in rule["deletes"] else lambda item: item.age[1:]
        copies = [c for c in copies if all(time(c) > time(n) for n in notices if n.key == c.key)]
    groups = _groups(_best_first(copies, rule["strategy"]), _by_key)
    winners = [group[0] for group in groups]
    if rule.get("children") != "replace":
        _merge_below(groups, 1, rule["strategy"], rule.get("tables", {}), keyed)
    return {name: [each for each in winners if each.file == name] for name in files}


def _merge_below(groups, depth, strategy, overrides, keyed):
    """Each group is the copies of one row, the winner first."""
    if depth == len(TAGS):
        return
    override = overrides.get(TAGS[depth])
    strategy = override["strategy"] if override else strategy
    parent, occurrence, children = {}, {}, []
    for group in groups:
        for copy in group:
            seen = []
            for child in copy.children:
                parent[id(child)] = group[0]
                occurrence[id(child)] = seen.count((child.key, child.value))
                seen.append((child.key, child.value))
                children.append(child)
        group[0].children = []

    def identity(child):
        if override:
            return _by_key(child)
        if keyed[depth]:
            return id(parent[id(child)]), _by_key(child)
        return id(parent[id(child)]), child.key, child.value, occurrence[id(child)]

    below = _groups(_best_first(children, strategy), identity)
    for group in below:
        parent[id(group[0])].children.append(group[0])
    _merge_below(below, depth + 1, strategy, overrides, keyed)


def outline(items):
    """What a list of items comes to, whatever the order of siblings."""
    return sorted((item.key or "", item.value, outline(item.children)) for item in items)
