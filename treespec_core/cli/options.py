"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Spec = Annotated[Path, Argument(metavar="SPEC", help="The spec's YAML file.")]
StoreFolder = Annotated[
    str, Argument(metavar="DIR", help="The store: a folder, or s3://bucket/prefix.")
]
Keys = Annotated[
    list[str],
    Argument(
        metavar="KEY...",
        help="A record's dedup key, a value for each of its columns. Several records may follow.",
    ),
]
Out = Annotated[
    str,
    Option(
        "--out",
        metavar="DIR",
        help="The store: a folder, or s3://bucket/prefix. It is made if need be.",
    ),
]
Source = Annotated[
    list[str] | None,
    Option(
        "--source",
        metavar="GLOB",
        help="A glob in quotes, a folder or a URL, in place of the spec's own. May be repeated.",
    ),
]
Workers = Annotated[
    int | None,
    Option("--workers", min=1, metavar="N", help="Processes to use. By default, as many as pay."),
]
Prune = Annotated[
    bool, Option("--prune", help="Remove the rows of files that are no longer there.")
]
NoFetch = Annotated[
    bool, Option("--no-fetch", help="Do not fetch; read only the files that are already there.")
]
Params = Annotated[
    list[str] | None,
    Option("--param", metavar="NAME=VALUE", help="A parameter of the pipeline. May be repeated."),
]
Replace = Annotated[
    bool, Option("--replace", help="Overwrite what another store, or you, put in the destination.")
]
Json = Annotated[bool, Option("--json", help="Print the report as one JSON object.")]
