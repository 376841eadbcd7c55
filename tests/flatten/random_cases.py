"""Random specs and documents over so few names that routes meet, overlap and recur."""

import json

from tests.workbench import many, spec_of

NAMES = ["a", "b", "c", "a", "b", "A", "é"]
PREFIXES = ["", "", "", "p:", "q:"]
BLANKS = ["", "", "", " ", "\n  ", "\r\n\t", "&#13;"]
TEXTS = [
    *("1", "1", " 1\n", "x", "twelve bytes", "thirteen byte", "a longer text, given often"),
    *("&lt;&amp;&gt;", "ñ€𝄞", "<![CDATA[ <1> ]]>", "&plain;", "&marked;", "\u00a0"),
]
ASIDES = ["<!-- a <note> -->", "<?do it?>", "<?do?>"]
VALUES = ["1", "1", " 1 ", "", "x", "&quot;&#9;&#10;&lt;é", "&plain;", "a longer attribute value"]
DECLARATIONS = [
    *(' xmlns="urn:p"', ' xmlns="urn:d"', ' xmlns=""', ' xmlns:p="urn:p"', ' xmlns:p="urn:other"'),
    *(' xmlns:q="urn:p"', ' xmlns:s="urn:q" xmlns="urn:q"'),
]
ROOT = '<r xmlns:p="urn:p" xmlns:q="urn:q" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">'
MARKED = "x<b>1</b>y"
ENTITIES = f'<!ENTITY plain "1"><!ENTITY marked "{MARKED}">'
MEMBERS = ["a", "b", "c", "k", "@k", "items", " two words\x01"]
SCALARS = [1, "1", " 1 ", 1.5, "", "x", "a longer text, <given> often\r", "\x00", True, None]


def random_spec(random):
    nodes = {name: _node(random, name) for name in ("r", "a", "b", "g")}
    if nodes["r"]["fields"] is not None and random.random() < 0.2:
        nodes["r"]["children"]["own"] = many("a", random.choice([".[a]", ".[not(b)]"]))
    probe = {"from": "attribute", "path": random.choice(["a", "b.k", "k"])}
    return spec_of(
        nodes,
        batching={"source_columns": {"probe": probe} if random.random() < 0.3 else {}},
        namespaces={"p": "urn:p"},
        unmapped=random.choice(["keep", "keep", "keep", "drop", "drop", "error"]),
    )


def _node(random, name):
    children = {
        member: {
            "node": random.choice("ab"),
            "cardinality": random.choice(["many", "many", "one"]),
            "path": random.choices([_steps(random), _wildcard(random), None], [5, 2, 3])[0],
        }
        for member in random.sample(["b", "items", "more"], random.randint(name == "r", 3))
    }
    if name == "g":
        children = dict(list(children.items())[:1])
    if random.random() < 0.3:
        children["group"] = many("g", "b/" * (name == "g") + _steps(random), group=True)
    names = random.sample(["c", "k", "f1", "f2", "f3", "f4"], random.randint(0, 6))
    fields = {each: _field(random) for each in names} if random.random() < 0.7 else None
    return {"table": name, "fields": fields, "children": children}


def _field(random):
    attribute = random.choice(["@k", "@n", "@p:k"])
    paths = [_steps(random), _steps(random), f"{_steps(random)}/{attribute}", attribute, ".", None]
    paths += ["name()", "namespace-uri()"]
    kind = random.choice(
        [{}, {}, {"trim": False}, {"trim": True}, {"type": "int"}, {"type": "xml"}]
    )
    path = random.choices(paths, [3, 3, 3, 2, 1, 1, 1, 1])[0]
    if path not in (None, "name()", "namespace-uri()") and random.random() < 0.3:
        kind |= {"default": 7, "default_as": random.choice([None, "xsd"])}
    return {"path": path, **kind}


def _wildcard(random):
    return random.choice(["*", "*", "*[@k='1']", "*[b='1']", f"{_steps(random)}/*"])


def _steps(random):
    conditions = ["[@k='1']", "[b='1']", "[a/@k='1']", "[.='1']", "[a/b='x']", "[.=' 1 ']"]
    conditions += ["[1]", "[2]", "[last()]", "[position()>1]", "[@k][2]", "[not(@n)][last()]"]
    conditions += ["[b[2]]", "[not(a[last()]='1')]"]
    return "/".join(
        random.choice(["a", "b", "c", "a", "b", "p:a"])
        + (random.choice(conditions) if random.random() < 0.3 else "")
        for _ in range(random.choice([1, 1, 1, 2, 2, 3]))
    )


def random_xml(random):
    defaults = random.choice(
        ["", "", '<!ATTLIST b k CDATA "1">', '<!ATTLIST c xsi:nil CDATA "true">']
    )
    before, after = (random.choice(["", *ASIDES]) for _ in range(2))
    content = _content(random, 4, random.randint(0, 6))
    doctype = f"<!DOCTYPE r [{ENTITIES}{defaults}]>"
    return f"{doctype}{before}{ROOT}{content}</r>{after}".encode()


def _content(random, depth, count):
    def between():
        return random.choice(random.choices([BLANKS, TEXTS, ASIDES], [12, 1, 1])[0])

    return "".join(between() + _element(random, depth - 1) for _ in range(count)) + between()


def _element(random, depth):
    name = random.choice(PREFIXES) + random.choice(NAMES)
    tag = name + (random.choice(DECLARATIONS) if random.random() < 0.15 else "")
    for attribute in random.sample(["k", "n", "p:k", "q:n", "xml:lang"], random.randint(0, 2)):
        tag += f' {attribute}="{random.choice(VALUES)}"'
    if random.random() < 0.1:
        tag += f' xsi:nil="{random.choice(["true", " 1 ", "false"])}"'
    if random.random() < 0.15:
        tag += f' xml:space="{random.choice(["preserve", "preserve", "default"])}"'
    if depth and random.random() < 0.6:
        return f"<{tag}>{_content(random, depth, random.randint(1, 4))}</{name}>"
    return f"<{tag}>{random.choice(TEXTS if random.random() < 0.7 else BLANKS)}</{name}>"


def random_json(random, as_lines):
    roots = [_object(random, 3) for _ in range(random.choice([1, 3, 30]))]
    if as_lines:
        return "\n".join(map(json.dumps, roots)).encode()
    return json.dumps(random.choice([roots, {"a": roots}, roots[0]]), indent=1).encode()


def _object(random, depth):
    members = random.sample(MEMBERS, random.randint(0, 4))
    return {member: _value(random, depth - 1) for member in members}


def _value(random, depth):
    kind = random.random() if depth > 0 else 1
    if kind < 0.3:
        return [_value(random, depth - random.randint(0, 1)) for _ in range(random.randint(0, 3))]
    return _object(random, depth) if kind < 0.65 else random.choice(SCALARS)
