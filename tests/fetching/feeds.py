"""Small feeds, and a spec that fetches from the test's server."""

import re

import yaml

from treespec_core import TreeSpec, fetch

NODES = {
    "feed": {
        "table": "pages",
        "fields": {},
        "children": {"entries": {"node": "entry", "path": "entry", "cardinality": "many"}},
    },
    "entry": {"table": "entries", "fields": {"id": "id"}},
}


def page(*ids, next=None, own=None):
    links = {"self": own, "next": next}
    head = "".join(f'<link rel="{rel}" href="{url}"/>' for rel, url in links.items() if url)
    entries = "".join(f"<entry><id>{each}</id></entry>" for each in ids)
    return f'<feed xmlns="http://www.w3.org/2005/Atom">{head}{entries}</feed>'


def archived(count):
    """A feed of one entry to a page, whose older pages keep their addresses."""
    paths = ["/head.atom", *(f"/{n}.atom" for n in range(count - 1, 0, -1))]
    return {
        path: page(count - at, next=following, own=path)
        for at, (path, following) in enumerate(zip(paths, [*paths[1:], None], strict=True))
    }


def shifting(count, size=2):
    """A feed whose pages are numbered from the newest."""
    ids = list(range(count, 0, -1))
    pages = [ids[at : at + size] for at in range(0, count, size)]
    return {
        f"/head.atom?page={n}" if n > 1 else "/head.atom": page(
            *each, next=f"?page={n + 1}" if n < len(pages) else None
        )
        for n, each in enumerate(pages, 1)
    }


class Site:
    def __init__(self, web, folder):
        self.web, self.folder, self.into, self.out = web, folder, folder / "data", folder / "out"

    def data(self, url="/head.atom", *, config=None, **entry):
        url = self.web.url + url if url.startswith("/") else url
        part = {"into": "data", "from": [{"url": url, **entry}], **(config or {})}
        return {"meta": {"name": "test", "root_element": "feed"}, "nodes": NODES, "fetch": part}

    def spec(self, *url, **entry):
        return TreeSpec.from_dict(self.data(*url, **entry), self.folder)

    def spec_file(self, *url, **entry):
        (path := self.folder / "spec.yaml").write_text(yaml.safe_dump(self.data(*url, **entry)))
        return path

    def fetch(self, *url, **entry):
        self.web.asked()
        return fetch(self.spec(*url, **entry))

    def names(self):
        return sorted(path.name for path in self.into.iterdir() if path.name[0] != ".")

    def texts(self):
        return [(self.into / name).read_text() for name in self.names()]

    def ids(self):
        """Returns the entries' ids, in the order of the files' names."""
        return [int(each) for text in self.texts() for each in re.findall(r"<id>(\d+)", text)]
