"""A small spec, and a stand-in for the daemon that ticks when it is told to."""

from contextlib import nullcontext
from unittest.mock import patch

import dagster as dg
import yaml
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from tests.workbench import Workbench, files_in
from treespec_dagster import build_definitions
from treespec_dagster.automation import rest

SPEC = yaml.safe_load("""
meta: {name: shop, root_element: Orders}
nodes:
  Orders:
    element: orders
    table: batches
    fields: {}
    children: {orders: {node: Order, path: order, cardinality: many}}
  Order:
    table: orders
    primary_key: [id]
    fields: {id: "@id", version: {path: "@version", type: int}}
    children: {lines: {node: Line, path: line, cardinality: many, join_key: {order_id: id}}}
  Line: {table: lines, fields: {item: .}}
batching:
  source: inbox/**
  dedup:
    {table: orders, key: id, strategy: last_wins, order_by: version, cascade: true,
     children: replace}
""")
BROKEN = "<orders>\n<order>\n</orders>"
FLATTENED, TREES = dg.AssetKey(["shop", "flattened"]), dg.AssetKey(["shop", "trees"])
SOURCE, TREE_INDEX = dg.AssetKey(["shop", "source_files"]), dg.AssetKey(["shop", "tree_index"])
TABLES = [dg.AssetKey(["shop", "combined", name]) for name in ("batches", "orders", "lines")]
ORDERS = TABLES[1]
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def orders(*ids, version=1):
    each = (f'<order id="{id}" version="{version}"><line>item {id}</line></order>' for id in ids)
    return f"<orders>{''.join(each)}</orders>"


def numbered(count):
    return {f"{number:03}.xml": orders(number) for number in range(count)}


def files_asked(run_config):
    return [key for op in run_config.get("ops", {}).values() for key in op["config"]["files"]]


class Shop(Workbench):
    def __init__(self, folder, instance=None):
        super().__init__(folder)
        self.instance, self.spec = instance, self.folder / "spec.yaml"
        self.edit()

    def edit(self, **parts):
        self.spec.write_text(yaml.safe_dump(SPEC | parts, sort_keys=False))

    def load(self, *more, **options):
        ours = build_definitions(self.spec, self.out, **{"settle_seconds": 0} | options)
        self.definitions = dg.Definitions.merge(ours, *more)
        self.cursors = {}
        self.repository = self.definitions.get_repository_def()
        return self

    def tick(self, sensor, may_rest=False):
        cursor = self.cursors.get(sensor) if may_rest or sensor == "watch" else None
        context = dg.build_sensor_context(self.instance, cursor, repository_def=self.repository)
        # Without its cursor a tick cannot rest, and has no use for the many queries that allow it.
        is_whole = may_rest or not self.cursors
        with nullcontext() if is_whole else patch.object(rest, "_signs", lambda *_: []):
            result = self.repository.get_sensor_def(f"shop_{sensor}").evaluate_tick(context)
        self.skip_message, self.asset_events = result.skip_message, result.asset_events
        self.cursors[sensor] = result.cursor
        for change in result.dynamic_partitions_requests:
            if isinstance(change, dg.AddDynamicPartitionsRequest):
                self.instance.add_dynamic_partitions("shop_files", change.partition_keys)
            else:
                for key in change.partition_keys:
                    self.instance.delete_dynamic_partition("shop_files", key)
        return result.run_requests

    def execute(self, request):
        return self.repository.get_job(request.job_name).execute_in_process(
            request.run_config | QUIET, self.instance, tags=request.tags, raise_on_error=False
        )

    def queue(self, request, **options):
        job = self.repository.get_job(request.job_name)
        return self.instance.create_run_for_job(
            job, run_config=request.run_config, tags=request.tags, **options
        )

    def catch_up(self, files=None, may_rest=False):
        """Ticks until nothing is asked for. Gives each run's job, and its files."""
        self.write(files or {})
        runs = []
        for _ in range(10):
            if not (requests := self.tick("files", may_rest) or self.tick("follow", may_rest)):
                return runs
            for request in requests:
                self.execute(request)
                runs.append((request.job_name[5:], files_asked(request.run_config)))
        raise AssertionError(f"the sensors never come to rest: {runs}")

    def combine(self, files):
        """Has the sensors flatten and combine these files, and goes no further."""
        self.write(files)
        for sensor in ("files", "follow"):
            self.execute(*self.tick(sensor))

    def materialize(self, *keys, config=None, **options):
        """As from the asset graph in the UI."""
        return self.definitions.resolve_implicit_global_asset_job_def().execute_in_process(
            QUIET | (config or {}),
            self.instance,
            asset_selection=list(keys),
            raise_on_error=False,
            **options,
        )

    def partitions(self):
        return self.instance.get_dynamic_partitions("shop_files")

    def unsynced(self, keys=None):
        """Returns the assets and partitions that the UI marks so."""
        graph, context = self.repository.asset_graph, LoadingContextForTest(self.instance)
        resolver = CachingStaleStatusResolver(self.instance, graph, context)
        return {
            f"{key.path[-1]} {partition or ''}".strip()
            for key in keys or graph.get_all_asset_keys()
            for partition in (self.partitions() if graph.get(key).is_partitioned else [None])
            if resolver.get_status(key, partition).name == "STALE"
        }

    def shown(self, asset):
        keys = self.partitions()
        partitions = dg.DynamicPartitionsDefinition(name="shop_files")
        states = self.instance.get_status_by_partition(asset, keys, partitions) or {}
        return {key: state and state.name for key, state in states.items()}

    def metadata(self, asset, partition=None):
        wanted = dg.AssetRecordsFilter(asset, asset_partitions=partition and [partition])
        [record] = self.instance.fetch_materializations(wanted, limit=1).records
        return {name: each.value for name, each in record.asset_materialization.metadata.items()}

    def trees(self):
        return {name: data.decode() for name, data in files_in(self.out / "trees").items()}
