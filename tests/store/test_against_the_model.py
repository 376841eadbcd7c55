"""A store that combines only what changed equals a full combine, and the model of dedup."""

import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

from hypothesis import Phase, settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from polars.testing import assert_frame_equal

from tests.combine.model import document, expected_trees, outline
from tests.combine.test_properties import CONTENTS, items_in_tables, rules, spec_for
from tests.store.crashes import crash_copies
from tests.store.records import applied
from tests.workbench import Workbench, files_in
from treespec_core import check, open_store

NAMES = st.sampled_from([f"{name}.xml" for name in "abcdefg"])
KEYED = st.tuples(st.just(True), st.booleans(), st.booleans())
RULES = st.builds(
    lambda rule, history: rule | {"history": True} if history and not rule.get("tables") else rule,
    rules(),
    st.booleans(),
)
AS_IF_LARGE = {
    "treespec_core.operations.next_version.WHOLE_BYTES": 0,
    "treespec_core.operations.piecewise_combine.BATCH_BYTES": 1500,
    "treespec_core.operations.copy_index._RECORDS_JUDGED_AT_ONCE": 6,
    "treespec_core.store.ordered_scan._FAN": 3,
}


class Feed(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.bench, self.files, self.versions = Workbench(self.folder / "lived"), {}, {}

    @initialize(files=st.dictionaries(NAMES, CONTENTS, min_size=2), dedup=RULES, keyed=KEYED)
    def start(self, files, dedup, keyed):
        self._write(files)
        self.change_the_rule(dedup, keyed)

    @rule(files=st.dictionaries(NAMES, CONTENTS, min_size=1, max_size=2))
    def arrive_or_change(self, files):
        self._write(files)
        self._run_and_compare()

    @rule(name=NAMES, items=CONTENTS, point=st.integers(0, 25))
    def die(self, name, items, point):
        self._write({name: items})
        with crash_copies(self.bench.out, only=point) as copies:
            self._run()
        for copy in copies:
            shutil.rmtree(self.bench.out)
            copy.rename(self.bench.out)
        self._run_and_compare()

    @precondition(lambda self: len(self.files) > 1)
    @rule(data=st.data())
    def prune(self, data):
        del self.files[name := data.draw(st.sampled_from(sorted(self.files)))]
        (self.bench.inbox / name).unlink()
        self._run_and_compare()

    @rule(dedup=RULES, keyed=KEYED)
    def change_the_rule(self, dedup, keyed):
        self.rule, self.keyed = dedup, keyed
        self._run_and_compare()

    def _write(self, files):
        self.files |= files
        self.bench.write({name: document(items) for name, items in files.items()})

    def _run(self):
        patches = [patch(name, value) for name, value in AS_IF_LARGE.items()]
        for each in patches:
            each.start()
        try:
            return self.bench.run(
                spec_for(self.rule, self.keyed), prune=True, trees=True, workers=None
            )
        finally:
            patch.stopall()

    def _run_and_compare(self):
        report, clean = self._run(), Workbench(tempfile.mkdtemp(dir=self.folder))
        whole = clean.run(spec_for(self.rule, self.keyed), files_in(self.bench.inbox), trees=True)
        found, expected = self.bench.tables(), clean.tables()
        assert (report.tables, found.keys()) == (whole.tables, expected.keys())
        for name, table in expected.items():
            assert_frame_equal(found[name], table)
            assert table["_key"].is_unique().all()
        assert files_in(self.bench.out / "trees") == files_in(clean.out / "trees")

        patients = items_in_tables(found)
        for name, items in expected_trees(self.files, self.rule, self.keyed).items():
            assert outline([each for each in patients if each.file == name]) == outline(items)

        snapshot = open_store(self.bench.out)
        for version in sorted(self.versions)[-3::2]:
            assert applied(self.versions[version], snapshot.changes(version)) == applied(found, {})
        self.versions[snapshot.version] = found

    def teardown(self):
        assert not self.versions or check(self.bench.out).ok
        shutil.rmtree(self.folder)


TestFeed = Feed.TestCase
TestFeed.settings = settings(max_examples=7, stateful_step_count=7, phases=[Phase.generate])
