"""Whatever happens to the files, a store ends as one clean run over their last good versions."""

import tempfile
from pathlib import Path

from hypothesis import Phase, settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from polars.testing import assert_frame_equal

from tests.workbench import Workbench, files_in, many, records_spec

NAMES = st.sampled_from(["a.xml", "b.xml", "c/d.xml", "e.xml"])
RECORD = st.builds(
    '<o id="{}" v="{}">{}</o>'.format,
    st.sampled_from("12"),
    st.sampled_from(["1", "2.5", "3.125", "bad"]),
    st.lists(st.sampled_from(["<n>a</n>", "<n>b</n>", '<n late="x">a</n>']), max_size=2).map(
        "".join
    ),
)
DOCUMENTS = st.lists(RECORD, max_size=3).map(lambda records: f"<r>{''.join(records)}</r>")


def spec_for(strategy, with_version):
    fields = {"id": "@id"} | ({"v": {"path": "@v", "type": "decimal"}} if with_version else {})
    dedup = {"table": "o", "key": "id", "strategy": strategy, "cascade": True, "history": True}
    children = {"n": many("n", join_key="id")}
    return records_spec(
        fields, children=children, nodes={"n": {"table": "n"}}, batching={"dedup": dedup}
    )


class Inbox(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.bench = Workbench(Path(self.folder.name, "lived"))
        self.spec = spec_for("last_wins", True)
        self.present, self.last_good, self.checks = {}, {}, 0

    @initialize(files=st.dictionaries(NAMES, DOCUMENTS, min_size=2))
    def start(self, files):
        for name, document in files.items():
            self.write(name, document)
        self.run(prune=False, workers=1)

    @rule(name=NAMES, document=DOCUMENTS)
    def write(self, name, document):
        """Adds, changes or mends."""
        self.bench.write({name: document})
        self.present[name] = document

    @rule(name=NAMES, document=DOCUMENTS)
    def corrupt(self, name, document):
        self.bench.write({name: document[:-2]})
        self.present[name] = None

    @precondition(lambda self: self.present)
    @rule(data=st.data())
    def remove(self, data):
        name = data.draw(st.sampled_from(sorted(self.present)))
        (self.bench.inbox / name).unlink()
        del self.present[name]

    @rule(strategy=st.sampled_from(["first_wins", "last_wins"]), with_version=st.booleans())
    def change_the_spec(self, strategy, with_version):
        self.spec = spec_for(strategy, with_version)

    @rule(prune=st.booleans(), workers=st.sampled_from([1] * 6 + [2, 3]))
    def run(self, prune, workers):
        report = self.bench.run(self.spec, prune=prune, workers=workers, trees=True)
        self.last_good |= {name: text for name, text in self.present.items() if text}
        if prune:
            self.last_good = {n: text for n, text in self.last_good.items() if n in self.present}
        assert [each.file for each in report.failed] == sorted(
            n for n, t in self.present.items() if not t
        )

        self.checks += 1
        clean = Workbench(Path(self.folder.name, str(self.checks)))
        clean.run(self.spec, self.last_good or "not a document", trees=True)
        expected, found = clean.tables(), self.bench.tables()
        assert found.keys() == expected.keys()
        for name, table in expected.items():
            assert_frame_equal(found[name], table)
        assert files_in(self.bench.out / "trees") == files_in(clean.out / "trees")

    def teardown(self):
        if self.checks:
            self.run(prune=False, workers=1)
        self.folder.cleanup()


TestInbox = Inbox.TestCase
TestInbox.settings = settings(max_examples=8, stateful_step_count=14, phases=[Phase.generate])
