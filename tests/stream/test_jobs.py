import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, strategies as st

from treespec_core.stream import Batch, Batcher, BatchingComponent, ComponentBatch, Job


class Diary(ComponentBatch):
    def __init__(self, fail_in):
        self.events = []
        self.fail_in = fail_in

    def note(self, event):
        self.events.append(event)
        if event == self.fail_in:
            raise OSError(event)

    def open(self):
        self.note("open")

    def process(self, job):
        self.note(job.payload)

    def creator_close_event(self):
        self.note("released")

    def close(self):
        self.note("close")

    def reset(self):
        self.note("reset")


class Recorder(BatchingComponent):
    def __init__(self, fail_in="nothing"):
        self.diaries = []
        self.fail_in = fail_in

    def new_batch(self):
        self.diaries.append(diary := Diary(self.fail_in))
        return diary

    def handle(self, job):
        with job:
            self.process(job)
        return job

    @property
    def events(self):
        return [diary.events for diary in self.diaries]


@given(st.permutations(["release", 0, 1, 2]))
def test_a_batch_closes_once_after_the_last_of_release_and_completion(order):
    batch, component = Batch(), Recorder()
    jobs = [batch.attach(Job(n)) for n in range(3)]
    for step in order:
        assert not batch.closed
        finish = batch.release if step == "release" else component.handle(jobs[step]).complete
        finish()
        finish()
    assert batch.closed
    middle = ["released" if step == "release" else step for step in order]
    assert component.events == [["open", *middle, "close", "reset"]]


def test_only_components_that_see_a_job_open_a_batch():
    used, unused = Recorder(), Recorder()
    with Batch() as batch:
        used.handle(batch.attach(Job(1)))
    assert (len(used.events), unused.events) == (1, [])


def test_a_job_outside_any_batch_is_handled_alone():
    component = Recorder()
    jobs = [component.handle(Job(n)) for n in (1, 2)]
    assert component.events == [["open", n, "released", "close", "reset"] for n in (1, 2)]
    assert [job.batch for job in jobs] == [None, None]


@pytest.mark.parametrize("failing", ["released", "close"])
def test_one_components_failure_does_not_keep_the_others_open(failing):
    components = [Recorder(fail_in=failing), Recorder()]
    batch = Batch()
    with batch.attach(Job(1)) as job:
        for component in components:
            component.process(job)
    with pytest.raises(OSError, match=failing):
        batch.release()
    assert batch.closed
    assert [c.events for c in components] == [[["open", 1, "released", "close", "reset"]]] * 2


def test_a_component_batch_that_fails_to_open_is_reset_and_never_closed():
    component = Recorder(fail_in="open")
    with Batch() as batch, pytest.raises(OSError, match="open"):
        component.handle(batch.attach(Job(1)))
    assert batch.closed
    assert component.events == [["open", "reset"]]


def test_latecomers_are_refused():
    with Batch() as batch:
        job = Recorder().handle(batch.attach(Job()))
    with pytest.raises(RuntimeError, match="released"):
        batch.attach(Job())
    with pytest.raises(RuntimeError, match="already belongs"):
        Batch().attach(job)
    with pytest.raises(RuntimeError, match="complete"):
        Recorder().process(job)


def test_a_batcher_releases_when_full_and_when_flushed():
    component = Recorder()
    with Batcher(2) as batcher:
        closed = [component.handle(batcher.add(n)).batch.closed for n in range(3)]
    assert closed == [False, True, False]
    assert component.events == [
        ["open", 0, "released", 1, "close", "reset"],
        ["open", 2, "released", "close", "reset"],
    ]


def test_a_batch_times_out_from_its_first_job():
    now = 0
    batcher, component = Batcher(100, timeout=10, clock=lambda: now), Recorder()
    now = 50
    first = component.handle(batcher.add(1)).batch
    now = 59
    assert component.handle(batcher.add(2)).batch is first
    batcher.poll()
    assert not first.closed
    now = 60
    batcher.poll()
    assert first.closed
    second = component.handle(batcher.add(3)).batch
    now = 70
    assert batcher.add(4).batch is not second
    assert second.closed


def test_a_timeout_needs_no_call_and_its_failure_is_not_lost():
    now = 0
    closing = threading.Event()

    class Failing(Diary):
        def close(self):
            closing.set()
            raise OSError("full disk")

    component = Recorder()
    component.new_batch = lambda: Failing("nothing")
    batcher = Batcher(100, timeout=0.01, clock=lambda: now).__enter__()
    component.handle(batcher.add(1))
    now = 1
    assert closing.wait(30)
    with pytest.RaisesGroup(pytest.RaisesExc(OSError, match="full disk")):
        batcher.__exit__()


@pytest.fixture
def _eager_thread_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("_eager_thread_switches")
def test_many_threads_lose_no_job_and_close_each_batch_once():
    component = Recorder()
    with Batcher(7) as batcher, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: component.handle(batcher.add(n)), range(3500)))
    assert len(component.events) == 500
    for events in component.events:
        assert (events[0], events[-2:], len(events)) == ("open", ["close", "reset"], 7 + 4)
        assert events.count("released") == 1
    seen = [event for events in component.events for event in events if isinstance(event, int)]
    assert sorted(seen) == list(range(3500))


def test_a_full_batch_closes_even_if_its_release_fails():
    batcher = Batcher(2)
    batch = Recorder(fail_in="released").handle(batcher.add(1)).batch
    with pytest.raises(OSError, match="released"):
        batcher.add(2)
    assert batch.closed


def test_a_component_can_wait_for_its_jobs_when_the_batch_is_released():
    batch = Batch()
    job = batch.attach(Job())
    worker = threading.Thread(target=job.complete)
    seen = []

    class Draining(Diary):
        def creator_close_event(self):
            worker.start()
            worker.join(timeout=10)
            seen.append((worker.is_alive(), batch.closed))

    component = Recorder()
    component.new_batch = lambda: Draining("nothing")
    component.process(job)
    batch.release()
    assert (seen, batch.closed) == ([(False, False)], True)
