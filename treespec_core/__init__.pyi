# What the command line does.
from . import load as load
from .errors import (
    CombineError as CombineError,
    DamageError as DamageError,
    ExpiredVersionError as ExpiredVersionError,
    SpecError as SpecError,
    StoreError as StoreError,
    TreespecError as TreespecError,
)
from .fetching.outcome import FetchReport as FetchReport
from .operations.check import CheckReport as CheckReport, check as check
from .operations.diagram import diagram as diagram
from .operations.erase import EraseReport as EraseReport, erase as erase
from .operations.explain import (
    ExplainReport as ExplainReport,
    Occurrence as Occurrence,
    explain as explain,
)
from .operations.fetch import fetch as fetch
from .operations.infer import InferReport as InferReport, infer as infer
from .operations.query import query as query
from .operations.rebuild import RebuildReport as RebuildReport, rebuild as rebuild
from .operations.run import RunReport as RunReport, run as run
from .operations.run_steps import StepReport as StepReport
from .operations.status import FailedFile as FailedFile, Status as Status, status as status
from .operations.verify import VerifyReport as VerifyReport, verify as verify
from .operations.version_log import (
    ChangesReport as ChangesReport,
    LogReport as LogReport,
    changes as changes,
    log as log,
)
from .progress import Progress as Progress
from .spec.catalog import (
    BrokenRule as BrokenRule,
    ColumnInfo as ColumnInfo,
    Drift as Drift,
    FailedCheck as FailedCheck,
    TableInfo as TableInfo,
    UnmappedPath as UnmappedPath,
)
from .spec.hooks import HookRegistry as HookRegistry
from .spec.models import (
    BatchingConfig as BatchingConfig,
    DedupConfig as DedupConfig,
    DedupTableConfig as DedupTableConfig,
    SourceColumn as SourceColumn,
)
from .spec.tree_spec import TreeSpec as TreeSpec
from .spec.unmatched import UnmatchedPath as UnmatchedPath
from .store.snapshots import Snapshot as Snapshot
from .store.state import ChangeCounts as ChangeCounts
from .store.store import open_store as open_store

# isort: split
# The in-memory API.
from .objects.batch_flattener import BatchFlattener as BatchFlattener
from .objects.builders import BatchBuilder as BatchBuilder, TreeBuilder as TreeBuilder
from .objects.class_reader import parse_xml as parse_xml
from .objects.file_columns import extract_source_columns as extract_source_columns
from .objects.plain_rows import Tables as Tables
from .objects.row_dedup import (
    apply_cascade_dedup as apply_cascade_dedup,
    apply_dedup as apply_dedup,
)
from .objects.tree_flattener import TreeFlattener as TreeFlattener

# isort: split
# The stages of a run one by one, for a front such as treespec_dagster.
from .combine.copies import has_key as has_key
from .flatten.results import Failure as Failure, Flattened as Flattened
from .operations.build_trees import build_trees as build_trees
from .operations.combine_tables import combine_tables as combine_tables
from .operations.flatten_files import flatten_files as flatten_files
from .operations.job import (
    PreparedJob as PreparedJob,
    Source as Source,
    absolute_patterns as absolute_patterns,
)
from .operations.purge import purge as purge
from .operations.run import Execution as Execution
from .operations.survey import Survey as Survey, list_sources as list_sources
from .operations.workers import usable_cores as usable_cores
from .sources.finding import Listing as Listing
from .sources.source_file import SourceFile as SourceFile
from .spec.rules import VALIDATE as VALIDATE, field_rules as field_rules, rule_id as rule_id
from .spec.schema import Schema as Schema, Table as Table
from .spec.sql_checks import tables_in as tables_in
from .spec.variables import fill_variables as fill_variables
from .store.derived import DerivedTables as DerivedTables, NewResult as NewResult
from .store.heartbeats import Heartbeats as Heartbeats
from .store.receipts import hash_of as hash_of
from .store.state import Inputs as Inputs
from .store.store import Store as Store
from .store.versions import steps_behind as steps_behind
