import os
import re
import runpy
import shutil
import subprocess
import sys
from decimal import Decimal

import dagster as dg
import polars as pl
import pytest
import yaml
from dagster._annotations import is_public

from tests.dagster.shop import ORDERS, SPEC, orders
from tests.workbench import EXAMPLES, files_in
from treespec_core.errors import TreespecError
from treespec_dagster import build_definitions

TENDERS = EXAMPLES / "tenders/spec.yaml"


def parents(definitions):
    graph = definitions.resolve_asset_graph()
    return {
        key.to_user_string(): {each.to_user_string() for each in graph.get(key).parent_keys}
        for key in graph.get_all_asset_keys()
    }


def test_the_graph_comes_from_the_spec_alone(shop):
    shop.inbox.rmdir()
    tables = {f"shop/combined/{name}" for name in ("batches", "orders", "lines")}
    assert parents(shop.load().definitions) == {
        "shop/source_files": set(),
        "shop/flattened": {"shop/source_files"},
        "shop/combined/batches": {"shop/flattened", "shop/source_files"},
        "shop/combined/orders": {"shop/combined/batches"},
        "shop/combined/lines": {"shop/combined/orders"},
        "shop/tree_index": tables,
        "shop/trees": {"shop/tree_index", "shop/flattened"},
    }
    assert not shop.out.exists()


def test_the_projects_own_jobs_keep_their_executor(shop):
    @dg.job
    def mine():
        dg.op(name="nothing")(lambda: None)()

    jobs = shop.load(dg.Definitions(jobs=[mine])).repository.get_all_jobs()
    executors = {job.name: job.executor_def.name for job in jobs}
    assert {executors.pop("mine"), executors.pop("__ASSET_JOB")} == {"multi_or_in_process_executor"}
    assert set(executors.values()) == {"in_process"}
    theirs = dg.Definitions(executor=dg.multiprocess_executor)
    dg.Definitions.validate_loadable(shop.load(theirs).definitions)


def test_places_come_from_the_environment_of_a_run(shop, monkeypatch):
    shop.write({"a.xml": orders(1)})
    shop.edit(batching=SPEC["batching"] | {"source": "${SHOP_ROOT}/inbox"})
    options = {"destinations": {"db": dg.EnvVar("SHOP_DB")}}
    for more in ({}, {"source": dg.EnvVar("SHOP_INBOX")}):
        with monkeypatch.context() as patch:
            defs = build_definitions(shop.spec, dg.EnvVar("SHOP_OUT"), **options, **more)
            dg.Definitions.validate_loadable(defs)
            patch.setenv("SHOP_OUT", str(out := shop.folder / f"out{len(more)}"))
            patch.setenv("SHOP_DB", f"duckdb:///{out}.duckdb")
            patch.setenv(name := "SHOP_INBOX" if more else "SHOP_ROOT", "")
            with pytest.raises(dg.Failure, match=f"source: set the environment variable {name}"):
                dg.materialize(defs.assets, resources=defs.resources)
            patch.setenv(name, str(shop.inbox if more else shop.folder))
            assert dg.materialize(defs.assets, resources=defs.resources).success
        assert list(files_in(out / "trees")) == ["a.xml"]
        assert out.with_suffix(".duckdb").exists()


def test_only_what_dagster_exports_is_imported():
    sources = "".join(
        path.read_text() for path in (EXAMPLES.parent / "treespec_dagster").rglob("*.py")
    )
    assert not re.findall(r"^\s*(?:from|import) dagster\w*\..*", sources, re.MULTILINE)
    called = set(re.findall(r"instance\.(\w+)\(", sources))
    manual = (EXAMPLES.parent / "docs/dagster.md").read_text()
    unmarked = {name for name in called if not is_public(getattr(dg.DagsterInstance, name))}
    assert {name for name in unmarked if f"`{name}`" not in manual} == set()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"files_per_run": 0}, "files_per_run must be at least 1"),
        ({"params": {"a": 1}}, "the spec has no pipeline"),
        ({"out": "gs://bucket/out"}, "a store cannot be at gs://"),
    ],
)
def test_wrong_arguments_are_refused(shop, options, message):
    with pytest.raises(TreespecError, match=message):
        build_definitions(shop.spec, **{"out": shop.out} | options)


def test_one_hook_moves_every_asset_and_the_stages_still_run(shop):
    def ours(spec):
        key = dg.AssetKey(["lake", "x_" + spec.key.path[-1]])
        return spec.replace_attributes(key=key, group_name="lake", owners=["team:data"])

    tenders = yaml.safe_load(TENDERS.read_text())
    shutil.copytree(TENDERS.parent, shop.folder, dirs_exist_ok=True)
    shop.edit(**tenders | {"meta": tenders["meta"] | {"name": "shop"}})
    shop.load(get_asset_spec=ours)
    graph = parents(shop.definitions)
    assert all(key.startswith("lake/x_") for key in graph)
    assert graph["lake/x_awards_by_buyer_and_month"] == {"lake/x_awards"}
    assert graph["lake/x_tenders"] == {"lake/x_feeds", "lake/x_contract_types", "lake/x_statuses"}
    specs = shop.definitions.resolve_all_asset_specs()
    assert {(spec.group_name, *spec.owners) for spec in specs} == {("lake", "team:data")}
    assert [job for job, _ in shop.catch_up()] == ["flatten", "combine", "trees", "steps"]
    assert all(run.is_success for run in shop.instance.get_runs())
    assert pl.read_parquet(shop.out / "derived/awards_by_buyer_and_month.parquet").height == 3


def test_own_assets_read_tables_lazily_or_eagerly_and_any_partition_is_a_safe_name(shop):
    keys = ["a*", "ab", "../up", "d//e", "d/e", "x" * 300]

    @dg.asset(
        ins={
            "lazy": dg.AssetIn(ORDERS),
            "eager": dg.AssetIn(["shop", "combined", "lines"], metadata={"columns": ["item"]}),
        },
        partitions_def=dg.StaticPartitionsDefinition(keys),
        io_manager_key="shop_io_manager",
    )
    def mine(context, lazy: pl.LazyFrame, eager: pl.DataFrame) -> pl.LazyFrame:
        assert eager.rows() == [("item private",)]
        return lazy.select("id", key=pl.lit(context.partition_key))

    @dg.asset(io_manager_key="shop_io_manager")
    def together(mine: dict[str, pl.LazyFrame]) -> pl.DataFrame:
        return pl.concat(mine.values()).collect()

    shop.load(dg.Definitions([mine, together])).combine({"a.xml": orders("private")})
    assert all(shop.materialize(mine.key, partition_key=key).success for key in keys)
    assert shop.materialize(together.key).success
    result = pl.read_parquet(shop.out / "derived/together.parquet")
    assert sorted(result["key"]) == sorted(keys)
    assert len(list((shop.out / "derived/mine").iterdir())) == len(keys)
    assert shop.metadata(together.key)["dagster/row_count"] == len(keys)
    assert "private" not in repr(shop.metadata(together.key))


def test_the_workspace_has_two_specs_and_an_asset_of_ones_own(shop):
    [entry] = yaml.safe_load((EXAMPLES.parent / "workspace.yaml").read_text())["load_from"]
    shutil.copytree(EXAMPLES, shop.folder / "examples")
    shop.definitions = runpy.run_path(shop.folder / entry["python_file"]["relative_path"])["defs"]
    dg.Definitions.validate_loadable(shop.definitions)
    assert {"patients/trees", "tenders/trees"} < parents(shop.definitions).keys()

    shop.run(shop.folder / "examples/patients/spec.yaml", {"a.xml": PATIENT})
    shutil.copytree(
        shop.out, shop.folder / "out/patients", symlinks=True, ignore=lambda *_: ["patients"]
    )
    assert shop.materialize(dg.AssetKey("cost_by_ward")).success
    costs = pl.read_parquet(shop.folder / "out/patients/derived/cost_by_ward.parquet")
    assert costs.rows() == [("A", Decimal("3.75"))]


PATIENT = """<Patient id="1">
<Encounter id="1"><ward>A</ward><cost>1.25</cost></Encounter>
<Encounter id="2"><ward>A</ward><cost>2.50</cost></Encounter></Patient>"""


@pytest.mark.servers
def test_dagster_loads_the_workspace(tmp_path):
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    done = subprocess.run(
        [sys.executable, "-m", "dagster", "definitions", "validate", "-w", "workspace.yaml"],
        cwd=EXAMPLES.parent,
        env=os.environ | {"DAGSTER_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Validation successful for code location examples" in done.stdout + done.stderr
