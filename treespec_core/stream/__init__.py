"""Building blocks for your own delivery: the processor chain and job batches."""

from treespec_core.stream.batcher import Batcher
from treespec_core.stream.chain import BatchProcessor, BatchResults, Context, append_result
from treespec_core.stream.jobs import Batch, BatchingComponent, ComponentBatch, Job
from treespec_core.stream.links import Transformer, Validator, Writer
from treespec_core.stream.record_reader import RecordReader
from treespec_core.stream.table_reader import TableReader

__all__ = [
    "Batch",
    "BatchProcessor",
    "BatchResults",
    "Batcher",
    "BatchingComponent",
    "ComponentBatch",
    "Context",
    "Job",
    "RecordReader",
    "TableReader",
    "Transformer",
    "Validator",
    "Writer",
    "append_result",
]
