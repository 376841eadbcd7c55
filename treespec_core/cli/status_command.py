from treespec_core.cli import options
from treespec_core.cli.reporting import say_status
from treespec_core.cli.terminal import say_json


def status(store: options.StoreFolder, as_json: options.Json = False) -> None:
    """Show files by state, rows by table, duplicates, rejects and unmapped paths."""
    from treespec_core.operations import status as reports

    (say_json if as_json else say_status)(reports.status(store))
