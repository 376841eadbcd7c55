"""The in-memory API: dataclasses and plain rows, on the same engine as a store.

    files to tables       batch_flattener, which may read by annotations (class_files)
    a file to a tree      class_reader, with class_values for each text
    a tree to tables      tree_flattener
    tables to trees       builders, with row_links to find each row's parent
    helpers for rows      row_dedup, file_columns

What a store also needs (hooks, parsers, the walker for trees) is in `spec` and `flatten`.
"""
