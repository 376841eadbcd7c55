"""The walker's oracle: how elements become cells and layouts, in plain Python on a whole tree."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import polars as pl
from lxml import etree

from tests.flatten.oracle_rows import OpenRow, RowBuffer
from treespec_core.flatten import elements
from treespec_core.flatten.elements import Element
from treespec_core.flatten.rows import Unmapped, first_id, unmapped_error
from treespec_core.spec import json_elements, layout
from treespec_core.spec.layout import BLANK, escape_attribute, escape_text, mark
from treespec_core.spec.paths import WILDCARD
from treespec_core.spec.plan import Column, Move, Opening, Plan, State
from treespec_core.spec.routes import XML, split_tag


@dataclass(slots=True)
class _WalkFrame:
    """An element whose content is being walked."""

    state: State
    row: OpenRow
    out: list[str]
    """Where the element's markup goes: the row's layout, or a list that is thrown away."""
    path: str = ""
    line: int | None = None
    depth: int = 0
    namespaces: dict[str | None, str] | None = None
    scope: str = ""
    is_claimed: bool = False
    """Whether a field or another pass takes its content, so that none of it counts as unmapped."""
    is_overlap: bool = False
    """Whether this is an extra pass, which fills cells and leaves the markup to another row."""
    pending: str = ""
    """The text since the last child. Indentation goes with the child that follows it."""
    name: str = ""
    start_tag_end: int = 0
    opening: Opening | None = None
    group: "_WalkFrame | None" = None
    """The wrapper that takes its next children, and whose `out` it then has."""
    own_out: list[str] | None = None


class Oracle:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._is_json = plan.is_json
        self._drops = plan.on_unmapped == "drop"
        self._buffer = RowBuffer(plan)
        self.start_file("")

    def start_file(self, key: str) -> None:
        self._file, self._next_id = key, first_id(key)
        self.unmapped: Unmapped = {}

    def drain(self) -> dict[str, pl.DataFrame]:
        return self._buffer.drain()

    def visit_root(self, root: Element) -> None:
        self._finish(self._enter_root(root), root)

    def _move(self, parent: _WalkFrame, element: Element) -> Move | None:
        return parent.state.choice(str(element.tag)).move(self._outcomes(parent, element))

    def _outcomes(self, parent: _WalkFrame, element: Element) -> tuple[bool, ...]:
        tests = parent.state.choice(str(element.tag)).conditions
        return tuple(elements.holds(element, each, self._is_json) for each in tests)

    def _visit(self, parent: _WalkFrame, element: Element) -> None:
        move, choice = self._move(parent, element), parent.state.choice(str(element.tag))
        parent.state = choice.state_after(self._outcomes(parent, element))
        if group := parent.group:
            starts_another = move and move.opening and move.opening.table.table.is_group
            is_mapped = not group.state.is_open and self._move(group, element)
            if not move or (is_mapped and not starts_another):
                group.pending = parent.pending
                self._visit(group, element)
                return
            self._end_group(parent, element)
        self._finish(self._enter_child(parent, element, move), element)

    def _wrap(self, parent: _WalkFrame, element: Element, move: Move) -> None:
        line = elements.line_of(element, self._is_json)
        wrapper = replace(parent, state=move.state, line=line, name=_written_name(element))
        self._start_row(wrapper, parent, element, move.opening)
        wrapper.path = parent.path
        self._fill_names(wrapper, move.opening, element)
        self._visit(wrapper, element)
        parent.group, parent.own_out, parent.out = wrapper, parent.out, wrapper.out
        if not move.opening.table.table.is_group:
            self._end_group(parent, element)

    def _end_group(self, parent: _WalkFrame, element: Element) -> None:
        if wrapper := parent.group:
            parent.group, parent.out = None, parent.own_out
            self._end_group(wrapper, element)
            self._end_row(wrapper, element, is_null=False)

    def _children(self, frame: _WalkFrame, children: Iterable[Element]) -> None:
        for child in children:
            self._write_loose_text(frame)
            if elements.is_element(child):
                self._visit(frame, child)
            else:
                self._comment(frame, child)
            frame.pending = child.tail or ""

    def _finish(self, frame: _WalkFrame | None, element: Element) -> None:
        if frame:
            self._content(frame, element)
            self._leave(frame, element)

    def _comment(self, frame: _WalkFrame, node: Element) -> None:
        if self._is_json and self._drops and not frame.is_claimed:
            is_of_dropped_array = not frame.state.choice(node.text or "").candidates
            if is_of_dropped_array and not frame.state.is_open:
                return
        frame.out += [escape_text(frame.pending), comment_markup(node)]

    def _enter_root(self, root: Element) -> _WalkFrame:
        move, outside = self._plan.root(str(root.tag)), OpenRow(None)
        return self._enter(_WalkFrame(move.state, outside, outside.layout), root, move)

    def _enter_child(
        self, parent: _WalkFrame, element: Element, move: Move | None
    ) -> _WalkFrame | None:
        if move and move.overlap:
            aside = replace(parent, out=[], pending="", is_claimed=True, is_overlap=True)
            self._finish(self._enter_child(aside, element, move.overlap), element)
            self._end_group(aside, element)
        if move and move.opening and not move.opening.is_wildcard and self._is_null_member(element):
            return self._enter(parent, element, self._plan.verbatim)
        if move and not self._repeats(parent.row, move):
            return self._enter(parent, element, move)
        line = elements.line_of(element, self._is_json)
        if self._keeps_unmapped(parent, self._path(parent, element), line):
            return self._enter(parent, element, self._plan.verbatim)
        return None

    def _is_null_member(self, element: Element) -> bool:
        return self._is_json and element.get(json_elements.KIND) == json_elements.NULL_MEMBER

    @staticmethod
    def _repeats(row: OpenRow, move: Move) -> bool:
        """Whether this is a second element where the spec has room for one."""
        if move.opening:
            link = move.opening.link
            return link is not None and not link.many and move.opening in row.opened
        return move.state.is_single_value and all(each in row.cells for each in move.state.texts)

    def _keeps_unmapped(self, frame: _WalkFrame, path: str, line: int | None) -> bool:
        if frame.is_claimed:
            return True
        if self._plan.on_unmapped == "error":
            raise unmapped_error(path, line)
        first_line, count = self.unmapped.get(path, (line, 0))
        self.unmapped[path] = (first_line, count + 1)
        return not self._drops

    def _path(self, parent: _WalkFrame, element: Element) -> str:
        name = split_tag(str(element.tag))[1]
        if not self._is_json:
            return f"{parent.path}/{name}"
        if parent.depth < 2:
            return self._plan.schema.root.path
        return f"{parent.path}/{json_elements.member_name(name)}"

    def _enter(self, parent: _WalkFrame, element: Element, move: Move) -> _WalkFrame | None:
        if move.opening and move.opening.table.table.is_wrapper:
            return self._wrap(parent, element, move)
        line = elements.line_of(element, self._is_json)
        frame = _WalkFrame(move.state, parent.row, parent.out, self._path(parent, element), line)
        frame.depth, frame.is_overlap = parent.depth + 1, parent.is_overlap
        frame.is_claimed = parent.is_claimed or move is self._plan.verbatim
        if move.opening:
            self._start_row(frame, parent, element, move.opening)
        if parent.pending:
            frame.out.append(escape_text(parent.pending))
        self._start_tag(frame, parent, element)
        if move.opening:
            self._fill_names(frame, move.opening, element)
        return frame

    def _fill_names(self, frame: _WalkFrame, opening: Opening, element: Element) -> None:
        """Fills the `name()` columns. They need no mark, since the layout has the name too."""
        for column in opening.table.name_columns:
            name = json_elements.name_as_text(frame.name) if self._is_json else frame.name
            frame.row.cells[column] = (name, frame.line)
        for column in opening.table.uri_columns:
            frame.row.cells[column] = (split_tag(str(element.tag))[0], frame.line)

    def _start_row(
        self, frame: _WalkFrame, parent: _WalkFrame, element: Element, opening: Opening
    ) -> None:
        row = OpenRow(opening, self._next_id, parent.row.id, frame.line)
        self._next_id += 1
        row.scope = parent.scope
        if opening.is_wildcard:
            frame.path = f"{parent.path}/{WILDCARD}"
        if opening.link:
            parent.row.opened.add(opening)
            row.slot = layout.OVERLAP_SLOT if parent.is_overlap else parent.row.place_child(opening)
        elif not self._is_json:
            row.layout.append(prolog(element))
        frame.row, frame.out, frame.opening, frame.is_overlap = row, row.layout, opening, False

    def _start_tag(self, frame: _WalkFrame, parent: _WalkFrame, element: Element) -> None:
        frame.name = _written_name(element)
        frame.out.append(f"<{frame.name}")
        if self._is_json:
            frame.out.append(f' {json_elements.KIND}="{element.get(json_elements.KIND)}"')
        else:
            self._declare_namespaces(frame, parent, element)
            for tag, text in element.items():
                self._attribute(frame, tag, text)
        frame.out.append(">")
        frame.start_tag_end = len(frame.out)

    @staticmethod
    def _declare_namespaces(frame: _WalkFrame, parent: _WalkFrame, element: Element) -> None:
        frame.namespaces, frame.scope = element.nsmap, parent.scope
        inherited = parent.namespaces or {}
        if frame.namespaces != inherited:
            bindings = frame.namespaces.items()
            own = ((prefix, uri) for prefix, uri in bindings if inherited.get(prefix) != uri)
            frame.out += [layout.declaration(*binding) for binding in own]
            frame.scope = "".join(sorted(layout.declaration(*binding) for binding in bindings))

    def _attribute(self, frame: _WalkFrame, tag: str, text: str) -> None:
        uri, name = split_tag(tag)
        columns = frame.state.attribute(tag)
        empty = [column for column in columns or () if column not in frame.row.cells]
        is_taken = bool(empty) or columns == ()
        if not is_taken and not self._keeps_unmapped(frame, f"{frame.path}/@{name}", frame.line):
            return
        if uri:
            # lxml does not say which prefix an attribute had, so take the nearest that fits.
            bindings = {**(frame.namespaces or {}), "xml": XML}.items()
            name = next(f"{prefix}:{name}" for prefix, bound in bindings if prefix and bound == uri)
        owner = self._fill(frame, {column: column.value_of(text) for column in empty})
        value = _slotted(text, frame.row, owner, layout.ATTRIBUTE, escape_attribute)
        frame.out.append(f' {name}="{value}"')

    @staticmethod
    def _fill(frame: _WalkFrame, cells: dict[Column, str]) -> Column | None:
        """Fills the cells. Returns the column whose mark replaces the text; the rest overlap it."""
        owner = None
        for column, cell in cells.items():
            frame.row.cells[column] = (cell, frame.line)
            if column.is_probe:
                continue
            if owner is None and not frame.is_overlap:
                owner = column
            else:
                frame.row.unwritten.append((layout.OVERLAP, column))
        return owner

    def _fill_from(
        self, frame: _WalkFrame, columns: list[Column], element: Element
    ) -> Column | None:
        cells = {each: inline_text(element, each, self._is_json) for each in columns}
        return self._fill(frame, cells)

    @staticmethod
    def _fill_default(frame: _WalkFrame, column: Column) -> None:
        frame.row.cells[column] = (column.default, frame.line)
        frame.row.unwritten.append((layout.DEFAULT, column))

    def _default_if_empty(
        self, frame: _WalkFrame, element: Element, columns: list[Column]
    ) -> list[Column]:
        """Applies the defaults for an empty element, and returns the columns still unfilled."""
        frame.row.found.update(frame.state.texts)
        for column in columns:
            if column.default_for == "empty element" and is_empty(element):
                self._fill_default(frame, column)
        return [column for column in columns if column not in frame.row.cells]

    def _content(self, frame: _WalkFrame, element: Element) -> None:
        columns = self._text_columns(frame, element)
        frame.is_claimed |= bool(columns) or frame.state.is_text_claimed
        if frame.state.texts_have_defaults:
            columns = self._default_if_empty(frame, element, columns)
        if any(column.is_markup for column in columns):
            self._markup(frame, element, columns)
            return
        owner = self._fill_from(frame, columns, element)
        if columns and len(element) == 0:
            text = element.text or ""
            frame.out.append(_slotted(text, frame.row, owner, layout.TEXT, escape_text))
            return
        if owner:
            cell = frame.row.cells[owner][0]
            frame.out.append(mark(layout.INLINE, layout.digest(cell) + owner.name))
            if owner.is_discovered:
                frame.state = self._plan.verbatim.state
        frame.pending = element.text or ""
        self._children(frame, element)
        self._write_pending(frame)
        if owner:
            frame.out.append(mark(layout.INLINE_END))

    def _text_columns(self, frame: _WalkFrame, element: Element) -> list[Column]:
        state = frame.state
        columns = [column for column in state.texts if column not in frame.row.cells]
        if not columns:
            return []
        if elements.has_no_value(element, self._is_json):
            is_misfit = self._is_json and len(element) and not (state.leads_on or frame.is_overlap)
            return [column for column in columns if is_misfit and column.is_typed]
        has_text = elements.has_own_value(element, self._is_json)
        tags = [str(child.tag) for child in element if elements.is_element(child)]
        if not has_text and any(state.is_open or state.choice(tag).candidates for tag in tags):
            return [column for column in columns if column.is_markup]
        discovers = (not tags or not state.leads_on) if has_text else state.discovers_blanks
        return [column for column in columns if discovers or not column.is_discovered]

    def _markup(self, frame: _WalkFrame, element: Element, columns: list[Column]) -> None:
        aside = replace(frame, out=[], is_overlap=True)
        if frame.state.leads_on:
            self._children(aside, element)
            self._end_group(aside, element)
        self._fill_from(aside, [column for column in columns if not column.is_markup], element)

        copy = replace(frame, state=self._plan.verbatim.state, out=[], pending=element.text or "")
        self._children(copy, element)
        self._write_pending(copy)
        markup = "".join(copy.out).replace(layout.DTD_DEFAULTS_MARKUP, "")
        is_preserved = elements.is_preserved(element)
        cells = {each: each.value_of(markup, is_preserved) for each in columns if each.is_markup}
        frame.out.append(_slotted(markup, frame.row, self._fill(frame, cells), layout.MARKUP, str))

    def _write_loose_text(self, frame: _WalkFrame) -> None:
        """Writes the pending text unless it is only whitespace."""
        if frame.pending.strip(BLANK):
            if self._keeps_unmapped(frame, f"{frame.path}/text()", frame.line):
                frame.out.append(escape_text(frame.pending))
            frame.pending = ""

    def _write_pending(self, frame: _WalkFrame) -> None:
        self._write_loose_text(frame)
        self._end_group(frame, None)
        if frame.pending:
            frame.out.append(escape_text(frame.pending))

    def _leave(self, frame: _WalkFrame, element: Element) -> None:
        if len(frame.out) == frame.start_tag_end:
            frame.out[-1] = "/>"
        else:
            frame.out.append(f"</{frame.name}>")
        self._end_row(frame, element, self._is_null_member(element))

    def _end_row(self, frame: _WalkFrame, element: Element, is_null: bool) -> None:
        for column in frame.state.defaults:
            is_settled = column in frame.row.cells or column in frame.row.found
            if not is_settled and not is_null:
                self._fill_default(frame, column)
        if frame.opening:
            if not frame.opening.link and not self._is_json:
                frame.out.append(epilog(element))
            self._buffer.add(frame.row, frame.opening, self._file)


def _written_name(element: Element) -> str:
    name = split_tag(str(element.tag))[1]
    return f"{element.prefix}:{name}" if element.prefix else name


def _slotted(
    text: str, row: OpenRow, owner: Column | None, kind: str, escape: Callable[[str], str]
) -> str:
    """Returns the text as markup, with a mark in place of the part that went into a cell."""
    if owner is None:
        return escape(text)
    if row.cells[owner][0] == text:
        return mark(kind, owner.name)
    before = text[: len(text) - len(text.lstrip(BLANK))]
    after = text[max(len(before), len(text.rstrip(BLANK))) :]
    return escape(before) + mark(kind, owner.name) + escape(after)


def inline_text(element: Element, column: Column, is_json: bool) -> str:
    """Returns the column's cell for an element that may hold more than text."""
    if column.is_typed:
        return elements.typed_text(element, is_json)
    if column.obeys_xml_space:
        return elements.plain_text(element, is_json)
    return column.value_of(elements.all_text(element))


def is_empty(element: Element) -> bool:
    """Whether it holds nothing but comments and processing instructions."""
    return not any(map(elements.is_element, element)) and not elements.all_text(element)


def comment_markup(node: Element) -> str:
    """Returns the markup of a comment or a processing instruction."""
    return etree.tostring(node, encoding="unicode", with_tail=False)


def prolog(root: Element) -> str:
    before = reversed(list(root.itersiblings(preceding=True)))
    return "".join(f"{comment_markup(node)}\n" for node in before)


def epilog(root: Element) -> str:
    return "".join(f"\n{comment_markup(node)}" for node in root.itersiblings())
