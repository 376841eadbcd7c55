"""Spares Dagster's SQLite storage the work that it repeats: a quarter of these tests' time.

It stores the same rows. A daemon or a command that a test starts runs it as it is.
"""

from contextlib import contextmanager

import pytest
from alembic.script import ScriptDirectory
from dagster._core.storage.event_log import SqlEventLogStorage, in_memory as events_in_memory
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.runs import SqlRunStorage, in_memory as runs_in_memory
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from sqlalchemy import create_engine
from sqlalchemy.pool import QueuePool

_COLUMN_TESTS = [
    (SqlRunStorage, "has_run_stats_index_cols"),
    (SqlRunStorage, "has_backfill_id_column"),
    (SqlEventLogStorage, "has_asset_key_col"),
    (SqlEventLogStorage, "_has_asset_key_col_on_connection"),
]


_engines = {}
_migrations = {}


def _engine(url, **options):
    """An engine remembers the statements that it has compiled. It keeps no connection open."""
    if url not in _engines:
        _engines[url] = create_engine(url, **options)
    return _engines[url]


def _migrations_of(config, read=ScriptDirectory.from_config):
    """Each new database would import every migration, to learn the name of the last."""
    return _migrations.setdefault(config.get_main_option("script_location"), read(config))


@contextmanager
def _transaction(storage):
    with storage._engine.begin() as connection:
        connection.connection.driver_connection.execute("PRAGMA foreign_keys = ON")
        yield connection


@contextmanager
def quick_storage():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ScriptDirectory, "from_config", _migrations_of)
        # Each query would ask whether the database has been migrated. These are all new.
        for storage, name in _COLUMN_TESTS:
            patch.setattr(storage, name, lambda *_: True)
        # In memory, each query would open and set up a connection.
        patch.setattr(events_in_memory.InMemoryEventLogStorage, "_connect", _transaction)
        patch.setattr(runs_in_memory.InMemoryRunStorage, "connect", _transaction)
        for module in (events_in_memory, runs_in_memory):
            patch.setattr(module, "NullPool", QueuePool)
        for module in (sqlite_event_log, sqlite_run_storage):
            patch.setattr(module, "create_engine", _engine)
        yield
    _engines.clear()
