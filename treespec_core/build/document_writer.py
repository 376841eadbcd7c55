"""Writing a tree as a document, by filling each row's layout with its cells and children."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import islice, zip_longest

from treespec_core.build.amend import Amendment, NewSlot, amend
from treespec_core.build.doctype import with_doctype
from treespec_core.build.editable_layout import EditableLayout
from treespec_core.build.element_names import named, outermost_tags
from treespec_core.build.json_writer import json_document
from treespec_core.build.row_index import IndexedRow, RowIndex, TableWriter
from treespec_core.build.row_windows import RowWindows
from treespec_core.build.template import ADDED_SLOT, Markup, OpenRow, Template
from treespec_core.errors import TreespecError
from treespec_core.sources.source_file import DocumentShape, format_of, is_json_lines
from treespec_core.spec import json_elements, layout
from treespec_core.spec.models import FileFormat
from treespec_core.spec.routes import Format

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_TEMPLATES_KEPT = 2**13
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BINDING = re.compile(r' xmlns(?::([^=]+))?="[^"]*"')
_START_TAG = re.compile(r"<([^\s/>]+)([^>]*)>")
_ESCAPES: dict[str, Callable[[str], str]] = {
    layout.TEXT: layout.escape_text,
    layout.ATTRIBUTE: layout.escape_attribute,
    layout.MARKUP: str,
}

Runs = dict[tuple[str, int | None], list[IndexedRow]]


class DocumentWriter:
    def __init__(
        self, index: RowIndex, fallback: FileFormat | None, is_edited: bool = False
    ) -> None:
        """`fallback` is the format of the files whose names do not say."""
        self._index, self._fallback, self._is_edited = index, fallback, is_edited
        self._template = lru_cache(_TEMPLATES_KEPT)(_template)
        self._format_of = cache(partial(format_of, fallback=fallback))

    def document(self, key: str, shape: DocumentShape) -> str:
        self._start(shape, rows := self._index.below(key))
        roots = [self._write(row, self._place_of_root(row)) for row in rows]
        if self._format == "json":
            shape = "json-array" if shape == "json" and len(roots) != 1 else shape
            return "".join(json_document(roots, shape, is_json_lines(key, self._fallback)))
        if shape == "xml" and len(roots) != 1:
            raise TreespecError(f"an XML document has one root, but {len(roots)} rows are in it")
        texts = (with_doctype(root.lstrip(), self._is_edited) for root in roots)
        return "".join(f"{_DECLARATION}{text}\n" for text in texts)

    def stream(self, key: str, shape: DocumentShape, windows: RowWindows) -> Iterator[str]:
        """Yields a document in pieces. The attributes that a DTD supplied stay in their tags."""
        self._start(shape, [])
        roots = (self._streamed(row, windows) for row in windows.take(None, bool))
        if self._format == "json":
            yield from json_document(roots, shape, is_json_lines(key, self._fallback))
            return
        for root in roots:
            pieces = (each.replace(layout.DTD_DEFAULTS_MARKUP, "") for each in _in_pieces(root))
            yield _DECLARATION + next(pieces).lstrip()
            yield from pieces
            yield "\n"

    def _start(self, shape: DocumentShape, tops: list[IndexedRow]) -> None:
        self._format: Format = "xml" if shape.startswith("xml") else "json"
        self._amended: dict[object, tuple[Template, dict[str, NewSlot]]] = {}
        self._look_for_prefixes_in(tops)

    def _streamed(self, row: IndexedRow, windows: RowWindows) -> Markup:
        self._look_for_prefixes_in([row])
        if row.layout is None or self._index.has_moved_below(row.id):
            windows.finish(row)
        if not windows.is_open(row.id):
            return self._write(row, self._place_of_root(row) if row.parent_id is None else None)
        template, pieces, _ = self._with_cells(row, row.layout or "", row.scope or "", {}, False)

        def run_of(place: tuple[str, int]) -> Iterator[Markup]:
            for child in windows.take(row.id, lambda child: _place_in(row, child) == place):
                yield self._streamed(child, windows)
            if place == template.runs[-1][1] and (left := windows.next_child(row.id)):
                raise TreespecError(f"its parent has no place for the row with _id {left.id}")

        for at, _ in template.runs:
            pieces[at] = layout.MARK
        runs = [run_of(place) for _, place in template.runs]
        return OpenRow("".join(pieces).split(layout.MARK), runs)

    def _place_of_root(self, row: IndexedRow) -> NewSlot:
        as_json = f'<{json_elements.ITEM} {json_elements.KIND}="{json_elements.OBJECT}"/>'
        return NewSlot(
            "", {}, as_json if self._format == "json" else f"\n<{row.writer.table.elements[0]}/>"
        )

    def _write(self, row: IndexedRow, place: NewSlot | None) -> str:
        """Returns the row's markup. `place` is given for a root, and an added or moved row."""
        writer, text, scope, is_new = row.writer, row.layout, row.scope or "", False
        if place and (text is None or self._format_of(row.file) != self._format):
            text, scope, is_new = place.empty_layout, place.scope, True
        assert text is not None
        runs = self._runs(row, text)
        template, pieces, places = self._with_cells(row, text, scope, runs, is_new)
        for at, run in template.runs:
            if children := runs.get(run):
                below = places[run[0]] if run[1] == ADDED_SLOT else None
                pieces[at] = "".join([self._write(child, below) for child in children])
        markup = "".join(pieces)
        if writer.own_names or is_new:
            markup = self._named(markup, row, scope, place if is_new else None)
        if place and scope != place.scope:
            return _with_scope(markup, scope, place, writer.table.is_group)
        return markup

    def _with_cells(
        self, row: IndexedRow, text: str, scope: str, runs: Runs, is_new: bool
    ) -> tuple[Template, list[str], Mapping[str, NewSlot]]:
        """Returns a template that fits the row, its pieces with the cells in, and new slots."""
        cells, (template, required) = row.cells, self._template(row.writer, text)
        places: Mapping[str, NewSlot] = {}
        if (
            is_new
            or required != row.filled
            or template.digests
            or any(cells[index] is None for index in template.marked)
            or any(slot == ADDED_SLOT for _, slot in runs)
        ):
            template, places = self._fitted(row, text, scope, runs, is_new)
        pieces = template.pieces.copy()
        for at, index, kind in template.cells:
            cell = cells[index]
            pieces[at] = self._escaped(cell, kind, row, index) if row.needs_escaping else cell
        return template, pieces, places

    def _named(self, markup: str, row: IndexedRow, scope: str, new_at: NewSlot | None) -> str:
        cells = [row.cells[index] for index in row.writer.own_names]
        names = [cell for cell in cells if cell is not None or not new_at]
        is_unnamed = new_at is not None and new_at.is_unnamed
        try:
            return named(markup, names, scope, self._format == "json", is_unnamed)
        except TreespecError as error:
            raise TreespecError(f"{row.writer.table.name} (_id {row.id}): {error}") from None

    def _runs(self, row: IndexedRow, text: str) -> Runs:
        runs: Runs = {}
        for child in self._index.below(row.id):
            run = _place_in(row, child)
            if run not in self._template(row.writer, text)[0].places or child.layout is None:
                run = (run[0], ADDED_SLOT)
            runs.setdefault(run, []).append(child)
        return runs

    def _fitted(
        self, row: IndexedRow, text: str, scope: str, runs: Runs, is_new: bool
    ) -> tuple[Template, dict[str, NewSlot]]:
        writer, cells = row.writer, row.cells
        template, _ = self._template(writer, text)
        changed = {
            index: kind
            for index, digest, kind in template.digests
            if cells[index] is None or layout.digest(self._as_walked(cells[index])) != digest
        }
        overlaps = {index for index, kind in changed.items() if kind == layout.OVERLAP}
        if overlaps and self._is_edited:
            self._check_shown_elsewhere(row, overlaps)
        cleared = {index for index in template.marked - overlaps if cells[index] is None}
        no_longer_default = {index for index, kind in changed.items() if kind == layout.DEFAULT}
        wanted = (writer.in_new_rows if is_new else writer.required) - template.marked
        wanted |= no_longer_default
        rewritten = changed.keys() - overlaps - cleared - no_longer_default
        unplaced = {member for member, slot in runs if slot == ADDED_SLOT}
        change = Amendment(
            cleared=frozenset(writer.names[index] for index in cleared),
            rewritten=frozenset(writer.names[index] for index in rewritten),
            added_cells=tuple(writer.names[i] for i in sorted(wanted) if cells[i] is not None),
            added_members=tuple(
                each.member for each in writer.table.down if each.member in unplaced
            ),
        )
        if not any(vars(change).values()):
            return template, {}
        if (key := (writer, text, scope, change)) not in self._amended:
            is_json = self._format == "json"
            draft = EditableLayout(text, scope, is_json, self._prefix_of, writer.table.is_wrapper)
            amended, places = amend(draft, change, writer.ways(self._format), is_json)
            self._amended[key] = Template(amended, writer.indexes), places
        fitted, places = self._amended[key]
        lost_cells = sorted(writer.names[i] for i in template.marked - fitted.marked - cleared)
        if lost := lost_cells or sorted(member for member, _ in runs.keys() - fitted.places):
            raise TreespecError(
                f"a changed text in {writer.table.name} (_id {row.id}) would replace the markup "
                f"that holds {lost[0]}; clear that as well, or undo the change"
            )
        return fitted, places

    def _check_shown_elsewhere(self, row: IndexedRow, overlaps: set[int]) -> None:
        """Refuses an edit to an overlapping cell unless a cell that is written has that value."""
        others = {
            cell
            for each in self._rows_below([row])
            for index, cell in enumerate(each.cells)
            if each is not row or index not in overlaps
        }
        for index in (index for index in overlaps if row.cells[index] not in others):
            raise TreespecError(
                f"{row.writer.table.name}.{row.writer.columns[index].name} (_id {row.id}) repeats "
                "a value that another column or table holds; make the change there as well"
            )

    def _as_walked(self, cell: str) -> str:
        return json_elements.escape_text(cell) if self._format == "json" else cell

    def _escaped(self, cell: str, kind: str, row: IndexedRow, index: int) -> str:
        cell = self._as_walked(cell)
        if found := _NOT_IN_XML.search(cell):
            column = f"{row.writer.table.name}.{row.writer.columns[index].name}"
            raise TreespecError(f"{column} (_id {row.id}) has {found[0]!r}, which XML cannot hold")
        return _ESCAPES[kind](cell)

    def _look_for_prefixes_in(self, tops: list[IndexedRow]) -> None:
        self._tops = tops
        self._prefixes: dict[str, str] | None = None

    def _prefix_of(self, name: str) -> str | None:
        if self._prefixes is None:
            layouts = dict.fromkeys(row.layout or "" for row in self._rows_below(self._tops))
            tags = (found[1] for text in reversed(layouts) for found in _START_TAG.finditer(text))
            self._prefixes = {
                local: prefix for prefix, _, local in (t.rpartition(":") for t in tags)
            }
        return self._prefixes.get(name)

    def _rows_below(self, tops: list[IndexedRow]) -> list[IndexedRow]:
        """Returns `tops`, followed by all their descendants."""
        rows = list(tops)
        for row in rows:
            rows += self._index.below(row.id)
        return rows


def _place_in(parent: IndexedRow, child: IndexedRow) -> tuple[str, int | None]:
    return child.member or parent.writer.member_of[child.writer.table.name], child.slot


def _in_pieces(markup: Markup) -> Iterator[str]:
    if isinstance(markup, str):
        yield markup
        return
    for piece, run in zip_longest(markup.pieces, markup.runs):
        yield piece
        for row in run or ():
            yield from _in_pieces(row)


def _template(writer: TableWriter, text: str) -> tuple[Template, int]:
    """Returns the layout's template, and how many of the required cells it has marks for."""
    template = Template(text, writer.indexes)
    return template, len(template.marked & writer.required)


def _with_scope(markup: str, scope: str, place: NewSlot, is_group: bool) -> str:
    """Adds to a moved row the namespace declarations that it used to inherit."""
    had = {found[1]: found[0] for found in _BINDING.finditer(scope)}
    if place.namespaces.get(None):
        had.setdefault(None, layout.declaration(None, ""))
    needed = {prefix: text for prefix, text in had.items() if text not in place.scope}
    starts = (tag for tag in outermost_tags(markup) if not tag["is_end"])
    for start in reversed(list(islice(starts, None if is_group else 1))):
        own = {found[1] for found in _BINDING.finditer(start["attributes"])}
        added = "".join(text for prefix, text in needed.items() if prefix not in own)
        markup = markup[: start.end("name")] + added + markup[start.end("name") :]
    return markup
