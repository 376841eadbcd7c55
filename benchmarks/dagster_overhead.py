"""What Treespec adds to Dagster's own cost, and how long its sensors take on many files.

    python -m benchmarks.dagster_overhead [--files N] [--sensor-files N]

Small files go through all three stages as `treespec materialize` runs them. The yardstick is the
same assets and checks with empty bodies, in runs of the same size. Each side has a new SQLite
instance. They take turns, run by run, so that a busy machine slows both.

The sensors tick on the given number of files, and on a tenth of it. 0 files skips a part.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import dagster as dg
from dagster._core.events import AssetMaterializationPlannedData, StepMaterializationData

from treespec_core import run
from treespec_core.store.store import Store
from treespec_dagster import build_definitions
from treespec_dagster.automation import rest
from treespec_dagster.local.instance import local_instance
from treespec_dagster.local.materializing import materialize
from treespec_dagster.partitions import add_partitions
from treespec_dagster.settings import FILES_PER_RUN, QUIET, Settings

MAX_RATIO = 1.1
MAX_IDLE_GROWTH = 3
MAX_TICK_SECONDS = 15
"""A quarter of what Dagster allows."""
SPEC = Path(__file__).parent.parent / "examples/patients/spec.yaml"


@dataclass
class Stopwatch:
    wall: float = 0
    cpu: float = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        self.wall += time.perf_counter() - wall
        self.cpu += time.process_time() - cpu

    def show(self, label: str) -> None:
        print(f"{label:<40}{self.wall:8.2f} s wall{self.cpu:8.2f} s CPU", flush=True)


def write_exports(folder: Path, numbers: range) -> list[str]:
    """Files of about 0.6 KB and 7 rows. Every tenth is a second export of the patient before."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        patient = number - (number % 10 == 9)
        encounters = "".join(
            f'<Encounter id="E{number}-{each}"><started>2025-01-21T14:00:00Z</started>'
            f"<ward>Ward {each}</ward><cost>{number % 900}.50</cost>"
            f'<Diagnosis code="Z{each}">Follow-up</Diagnosis></Encounter>'
            for each in range(3)
        )
        (folder / f"{number:06}.xml").write_text(
            f'<Patient id="P{patient}" exported="2025-02-28">{encounters}</Patient>'
        )
    return [f"{number:06}.xml" for number in numbers]


def emptied(asset: dg.AssetsDefinition) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=asset.op.name,
        specs=[dg.AssetSpec(each.key, deps=each.deps) for each in asset.specs],
        check_specs=list(asset.check_specs),
        partitions_def=asset.partitions_def,
        backfill_policy=asset.backfill_policy,
    )
    def empty() -> Iterator[Any]:
        for spec in asset.specs:
            yield dg.MaterializeResult(asset_key=spec.key)
        for check in asset.check_specs:
            yield dg.AssetCheckResult(passed=True, asset_key=check.asset_key, check_name=check.name)

    return empty


def run_empty_graph(settings: Settings, keys: list[str]) -> Iterator[None]:
    """Pauses after each run."""
    real = build_definitions(SPEC, settings.store.folder)
    assets = [emptied(a) if isinstance(a, dg.AssetsDefinition) else a for a in real.assets or ()]
    jobs = [job for job in real.jobs or () if not isinstance(job, dg.JobDefinition)]
    graph = dg.Definitions(assets, jobs=jobs)
    ranges = [
        {
            "dagster/asset_partition_range_start": keys[start],
            "dagster/asset_partition_range_end": keys[start : start + FILES_PER_RUN][-1],
        }
        for start in range(0, len(keys), FILES_PER_RUN)
    ]
    with local_instance(settings.store) as instance:
        add_partitions(settings, instance, keys)
        for verb, runs in (("flatten", ranges), ("combine", [{}]), ("trees", ranges)):
            job = graph.resolve_job_def(settings.named(verb))
            for tags in runs:
                job.execute_in_process(QUIET, instance, tags=tags)
                yield


def count_partitions(store: Store) -> list[int]:
    with local_instance(store) as instance:
        keys = (dg.AssetKey(["patients", name]) for name in ("flattened", "trees"))
        return [len(instance.get_materialized_partitions(key)) for key in keys]


def overhead(folder: Path, files: int) -> bool:
    keys = write_exports(folder / "exports", range(files))
    bare, real = (
        Settings(SPEC, Store(folder / name).create().url, [str(folder / "exports")])
        for name in ("bare", "real")
    )
    both, empty, empty_runs = Stopwatch(), Stopwatch(), run_empty_graph(bare, keys)
    turns = set()

    def take_turn(stage: str, done: int, total: int) -> None:
        if done and (stage, done) not in turns:
            turns.add((stage, done))
            with empty.running():
                next(empty_runs)

    with both.running():
        report = materialize(real, prune=False, progress=take_turn)
        with empty.running():
            assert not list(empty_runs)
    ours = Stopwatch(both.wall - empty.wall, both.cpu - empty.cpu)
    ours.show(f"{files:,} files, all three stages")
    empty.show("the same graph with empty bodies")
    assert report.ok
    assert report.tables["patients"].rows == report.trees_built == files - files // 10
    assert count_partitions(real.store) == count_partitions(bare.store) == [files, files]
    wall, cpu = ours.wall / empty.wall, ours.cpu / empty.cpu
    print(f"ratio: {wall:.2f} wall, {cpu:.2f} CPU (at most {MAX_RATIO})")
    return max(wall, cpu) <= MAX_RATIO


def record_as_done(instance: dg.DagsterInstance, asset: dg.AssetKey, keys: list[str]) -> None:
    """The events that runs would have left, written in bulk, since the runs would take an hour."""
    done = instance.add_run(dg.DagsterRun("earlier", status=dg.DagsterRunStatus.SUCCESS))
    kinds = {
        "ASSET_MATERIALIZATION_PLANNED": lambda key: AssetMaterializationPlannedData(asset, key),
        "ASSET_MATERIALIZATION": lambda key: StepMaterializationData(
            dg.AssetMaterialization(asset, partition=key)
        ),
    }
    storage: Any = instance.event_log_storage
    for kind, data_of in kinds.items():
        events = (dg.DagsterEvent(kind, "earlier", event_specific_data=data_of(k)) for k in keys)
        *most, last = (
            dg.EventLogEntry(None, "DEBUG", "", done.run_id, time.time(), dagster_event=event)
            for event in events
        )
        with storage.index_connection() as connection:
            for start in range(0, len(most), 500):
                connection.execute(storage.prepare_insert_event_batch(most[start : start + 500]))
        storage.store_event(last)


def ticks(folder: Path, files: int) -> tuple[float, float]:
    """Returns the CPU time of the longest tick, and of idle ones beyond the listing."""
    exports, store = folder / "exports", Store(folder / "store").create()
    keys = write_exports(exports, range(files))
    definitions = build_definitions(SPEC, store.url, source=exports, settle_seconds=0)
    repository, settings, taken = definitions.get_repository_def(), Settings(SPEC, store.url), []
    cursors: dict[str, str | None] = {}
    listing, list_sources = Stopwatch(), rest.list_sources

    def timed_listing(*arguments: Any) -> Any:
        with listing.running():
            return list_sources(*arguments)

    with local_instance(store) as instance, patch.object(rest, "list_sources", timed_listing):

        def tick(name: str, when: str, runs: int) -> list[dg.RunRequest]:
            context = dg.build_sensor_context(
                instance, cursors.get(name), repository_def=repository
            )
            sensor = repository.get_sensor_def(settings.named(name))
            with (seconds := Stopwatch()).running():
                result = sensor.evaluate_tick(context)
            if when:
                seconds.show(f"{name}: {when}")
            assert len(result.run_requests) == runs, result.run_requests
            cursors[name] = result.cursor
            taken.append(seconds)
            return list(result.run_requests)

        def idle_ticks() -> float:
            listed = listing.cpu
            for name in ("files", "follow", "watch"):
                tick(name, "", 0)
            return sum(each.cpu for each in taken[-3:]) - (listing.cpu - listed)

        def execute(request: dg.RunRequest) -> None:
            job = repository.get_job(str(request.job_name))
            job.execute_in_process({**request.run_config, **QUIET}, instance, tags=request.tags)

        full_tick = min(1000, files) // FILES_PER_RUN
        tick("files", f"{files:,} new files", full_tick)
        run(SPEC, store.url, source=exports)
        add_partitions(settings, instance, keys)
        record_as_done(instance, dg.AssetKey(["patients", "flattened"]), keys)
        execute(*tick("follow", "the tables to combine", 1))
        tick("follow", "every tree to build", full_tick)
        run(SPEC, store.url, source=exports, trees=True)
        record_as_done(instance, dg.AssetKey(["patients", "trees"]), keys)
        tick("files", "a full look, with nothing to do", 0)
        tick("follow", "a full look, with nothing to do", 0)
        idle = median(idle_ticks() for _ in range(5))
        print(f"idle: {idle:.3f} s CPU, and {listing.cpu / 5:.2f} s for the listing")
        write_exports(exports, range(files, files + 1))
        tick("files", "one new file", 1)
    longest = max(each.cpu for each in taken)
    print(f"longest tick: {longest:.1f} s CPU (at most {MAX_TICK_SECONDS})\n")
    return longest, idle


def scaling(folder: Path, files: int) -> bool:
    _, few = ticks(folder / "few", files // 10)
    longest, many = ticks(folder / "many", files)
    print(f"idle tick: {many / few:.2f} times that on a tenth (at most {MAX_IDLE_GROWTH})\n")
    return longest <= MAX_TICK_SECONDS and many / few <= MAX_IDLE_GROWTH


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--sensor-files", type=int, default=100_000, help="a multiple of 1,000")
    arguments = parser.parse_args()
    met = []
    for part, files in ((scaling, arguments.sensor_files), (overhead, arguments.files)):
        with tempfile.TemporaryDirectory() as folder:
            met.append(not files or part(Path(folder), files))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
