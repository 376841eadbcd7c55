import polars as pl
import pytest

from treespec_core.stream import (
    BatchProcessor,
    BatchResults,
    Context,
    Transformer,
    Validator,
    Writer,
    append_result,
)


class Numbers(BatchProcessor):
    """Counts to ten, and remembers how far it was pulled."""

    made = 0
    finished = False

    def get_batch(self, max_batch_size):
        try:
            for start in range(0, 10, max_batch_size):
                chunk = list(range(10))[start : start + max_batch_size]
                self.made += len(chunk)
                yield self.report(BatchResults(chunk, {"read": len(chunk)}, len(chunk)))
        finally:
            self.finished = True


def odd(number):
    return "it is odd" if number % 2 else None


def test_append_result_sums_by_key_into_a_new_result():
    original = BatchResults(["a"], {"read": 1, "bad": 0, "net": 1}, 1)
    result = append_result(original, {"read": 2, "written": 3, "net": -4})
    assert result == BatchResults(["a"], {"read": 3, "bad": 0, "net": -3, "written": 3}, 1)
    assert original.statistics == {"read": 1, "bad": 0, "net": 1}


def test_a_link_must_define_get_batch():
    with pytest.raises(TypeError, match="get_batch"):
        BatchProcessor(Context())


def test_a_chain_transforms_validates_writes_and_sums():
    warnings, written = [], []
    context = Context(warn=warnings.append)
    chain = Validator(context, None, Numbers(context), check=odd)
    chain = Transformer(context, None, chain, transform=lambda chunk: [n * 10 for n in chunk])
    chain = Writer(context, None, chain, write=written.append)
    assert chain.run(4) == {"read": 10, "valid": 5, "invalid": 5, "written": 5}
    assert written == [[0, 20], [40, 60], [80]]
    assert warnings == [f"left out {n}: it is odd" for n in (1, 3, 5, 7, 9)]


def test_frames_are_validated_by_row():
    invalid = []
    frames = Transformer(None, None, Numbers(None), transform=lambda c: pl.DataFrame({"n": c}))
    chain = Validator(
        None, None, frames, check=lambda row: odd(row["n"]), on_invalid=lambda *a: invalid.append(a)
    )
    first = next(chain.get_batch(3))
    assert (first.chunk["n"].to_list(), first.batch_size) == ([0, 2], 2)
    assert invalid == [({"n": 1}, "it is odd")]


def test_nothing_is_read_ahead():
    source = Numbers(None)
    batches = Writer(None, None, source, write=len).get_batch(3)
    assert source.made == 0
    next(batches)
    assert source.made == 3


def test_a_task_hears_each_batch_with_the_writers_own_counts():
    heard = []
    Writer(None, heard.append, Numbers(None), write=lambda chunk: {"sum": sum(chunk)}).run(6)
    assert heard == [{"read": 6, "sum": 15}, {"read": 4, "sum": 30}]


def test_a_failure_stops_the_links_before_it():
    source = Numbers(None)
    with pytest.raises(ZeroDivisionError) as failure:
        Writer(None, None, source, write=lambda chunk: 1 / 0).run(3)
    assert (source.made, source.finished) == (3, True), failure


def test_misuse_is_named():
    with pytest.raises(ValueError, match="a Writer needs a predecessor"):
        Writer(None, write=print).run(1)
    with pytest.raises(ValueError, match="at least one item"):
        Numbers(None).run(0)


def test_a_check_can_answer_yes_or_no():
    warnings = []
    context = Context(warn=warnings.append)
    chain = Validator(context, None, Numbers(context), check=lambda n: n > 0)
    assert chain.run(4) == {"read": 10, "valid": 9, "invalid": 1}
    assert warnings == ["left out 0: the check refuses it"]


def test_a_batchs_size_is_by_default_its_chunks_length():
    assert BatchResults(["a", "b"]).batch_size == 2
