import json
import random

import pytest

from treespec_core import verify
from treespec_core.inference import infer_spec, observe

TAGS = ["a", "b", "p:a", "q:a", "id", "ID", "item", "value", "p"]
MEMBERS = ["a", "A", "item", "", "@a", "a:b", "value", "name", "2025-01-30", "2025-01-31"]
ATTRIBUTES = ["a", "p:a", "id", "value", "xml:lang"]
TEXTS = ["", " ", "1", "02", "1.50", "true", "2025-01-31", "x &amp; y", "1e+3"]
BINDINGS = 'xmlns:p="urn:p" xmlns:q="urn:q" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'


def element(chance, tag, depth, bindings=""):
    names = chance.sample(ATTRIBUTES, chance.choice([0, 0, 0, 1, 2]))
    start = " ".join([tag, bindings, *(f'{name}="{chance.choice(TEXTS)}"' for name in names)])
    if not bindings and chance.random() < 0.05:
        return f'<{start} xsi:nil="true"/>'
    if not bindings and (depth == 0 or chance.random() < 0.4):
        return f"<{start}>{chance.choice(TEXTS)}</{tag}>"
    between = ["\n"] * 30 + ["<!-- c -->", "prose"]
    children = (
        element(chance, chance.choice(TAGS), depth - 1) for _ in range(chance.randint(1, 4))
    )
    return f"<{start}>{''.join(child + chance.choice(between) for child in children)}</{tag}>"


def members(chance, depth):
    names = chance.sample(MEMBERS, chance.randint(0, 4))
    return {name: value(chance, depth - 1) for name in names}


def value(chance, depth):
    kind = chance.random() if depth > 0 else 0
    if kind < 0.4:
        return chance.choice([None, 1, 2.5, True, "", "1", "x", "2025-01-31"])
    if kind < 0.7:
        return [value(chance, depth - 1) for _ in range(chance.randint(0, 3))]
    return members(chance, depth)


def documents(seed):
    chance = random.Random(seed)
    if seed % 2:
        return [json.dumps(members(chance, 4)) for _ in range(4)]
    return [element(chance, "item", 4, BINDINGS) for _ in range(4)]


@pytest.mark.parametrize("seed", range(10))
def test_an_inferred_spec_takes_everything_in_any_order(folder, seed):
    made = folder(*documents(seed))
    assert made.tables()
    assert verify(made.path / "out").same == 4
    assert infer_spec(observe(made.files[::-1]), "test", ["data/*"]) == made.text


@pytest.mark.parametrize("seed", range(10))
def test_an_updated_spec_takes_everything(folder, seed):
    first, *later = documents(seed)
    made = folder(first)
    made.infer()
    made.add(*later)
    made.update()
    assert made.tables()
    assert verify(made.path / "out").same == 4
