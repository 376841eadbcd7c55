"""Cutting the files that are behind into few runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import dagster as dg

from treespec_dagster.assets.file_stage import FileStage
from treespec_dagster.partitions import range_tags
from treespec_dagster.settings import Settings


@dataclass(frozen=True)
class Behind:
    key: str
    version: str
    size: int
    deaths: int = 0
    """Runs that died with this version in them."""


def file_requests(
    settings: Settings, stage: FileStage, files: Sequence[Behind], order: Sequence[str]
) -> list[dg.RunRequest]:
    """Neighbours in `order`, the keys that have partitions, go as a range, and others as a list."""
    places, requests = {key: place for place, key in enumerate(order)}, []
    for batch in _batches(settings, sorted(files, key=lambda file: places.get(file.key, -1))):
        keys = [file.key for file in batch]
        start = places.get(keys[0], len(order))
        is_range = keys == order[start : start + len(keys)]
        op = stage.asset.op if is_range else stage.list_op
        config = {"files": {file.key: file.version for file in batch}}
        requests.append(
            dg.RunRequest(
                job_name=(stage.range_job if is_range else stage.list_job).name,
                run_config={"ops": {op.name: {"config": config}}},
                tags=range_tags(keys) if is_range else {},
            )
        )
    return requests


def files_of(request: dg.RunRequest) -> list[str]:
    [op] = request.run_config["ops"].values()
    return list(op["config"]["files"])


def _batches(settings: Settings, files: Sequence[Behind]) -> Iterator[list[Behind]]:
    def most_files(file: Behind) -> int:
        """Shrinks runs after each death, until the file that kills them is alone."""
        if file.deaths < 2:
            return settings.files_per_run
        return max(1, settings.files_per_run // 10) if file.deaths == 2 else 1

    for limit, alike in groupby(sorted(files, key=most_files, reverse=True), most_files):
        batch: list[Behind] = []
        size = 0
        for file in alike:
            if batch and (len(batch) == limit or size + file.size > settings.bytes_per_run):
                yield batch
                batch, size = [], 0
            batch.append(file)
            size += file.size
        yield batch
