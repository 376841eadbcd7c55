# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""The tape, the parsers that fill it, the walks that read it, and a few scans of columns."""

cimport cython

import os

import polars as pl
from xxhash import xxh3_64_intdigest, xxh3_128_digest, xxh3_128_hexdigest

from treespec_core.errors import SourceError
from treespec_core.flatten.limits import MAX_DEPTH, MAX_VALUE_BYTES, too_deep, too_long
from treespec_core.flatten.rows import CELL_LINE, RAW_SCHEMA, first_id, unmapped_error
from treespec_core.spec import json_elements, layout
from treespec_core.spec.paths import WILDCARD
from treespec_core.spec.routes import XML, XSI, split_tag

include "buffers.pxi"
include "names.pxi"
include "tape.pxi"
include "libxml2.pxi"
include "xml_parser.pxi"
include "yyjson.pxi"
include "json_values.pxi"
include "json_parser.pxi"

include "arrow.pxi"
include "plan.pxi"
include "rows.pxi"
include "paths.pxi"
include "values.pxi"
include "tape_node.pxi"
include "walker.pxi"
include "redactor.pxi"
include "sampling.pxi"
include "variants.pxi"
include "tally.pxi"
include "lent_columns.pxi"
