import logging
import os
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing import active_children

import pytest

from treespec_core.operations.workers import in_order, keeping_workers


def test_stages_share_their_processes_until_one_fails(caplog):
    with keeping_workers():
        assert list(in_order([partial(int, "1"), partial(int, "2")], 2)) == [1, 2]
        started = {each.pid for each in active_children()}
        assert set(in_order([os.getpid] * 4, 2)) <= started
        warn = logging.getLogger("treespec_core.combine").warning
        list(in_order([partial(warn, "%d%% are null", share) for share in (1, 2, 3)], 2))
        assert caplog.messages == ["1% are null", "2% are null", "3% are null"]
        with pytest.raises(BrokenProcessPool):
            list(in_order([partial(os._exit, 9)], 2))
        results = []
        with pytest.raises(ValueError, match="'x'"):
            results.extend(in_order([partial(int, text) for text in "1x3456"], 2))
    assert results == [1, 3, 4]
    assert not started & {each.pid for each in active_children()}
