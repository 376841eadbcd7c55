import treespec_core
from treespec_core.cli import options
from treespec_core.cli.reporting import say_status
from treespec_core.cli.terminal import say_json


def status(store: options.StoreFolder, as_json: options.Json = False) -> None:
    """Show files by state, rows by table, duplicates, rejects and unmapped paths."""
    (say_json if as_json else say_status)(treespec_core.status(store))
