# The walker, which follows a plan over the tape and creates no Python object for a value.

cdef int64_t OVERLAP_SLOT = layout.OVERLAP_SLOT
cdef bytes INLINE_END = layout.mark(layout.INLINE_END).encode()
cdef bytes DTD_DEFAULTS_MARKUP = layout.DTD_DEFAULTS_MARKUP.encode()
cdef bytes JSON_KIND = b' %b="?"' % json_elements.KIND.encode()
cdef XmlName ANY_NAME = XmlName(WILDCARD.encode(), b"", b"")


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class WalkFrame:
    """An element whose content is being walked."""

    cdef State state
    cdef OpenRow row
    cdef Buffer out
    cdef WalkFrame parent
    cdef CountedPath path  # None until it is needed
    cdef int64_t line
    cdef Py_ssize_t depth, start_tag_end
    cdef Scope scope
    cdef bint is_claimed, is_overlap
    cdef Text pending
    cdef bytes held
    cdef XmlName name
    cdef Opening opening
    cdef WalkFrame group  # the wrapper that takes its next children, and whose `out` it then has
    cdef Buffer own_out

    cdef WalkFrame aside(self, State state, bint is_overlap):
        """Returns a frame for another pass over the same element, with its own markup buffer."""
        cdef WalkFrame other = WalkFrame.__new__(WalkFrame)
        other.state, other.row, other.out = state, self.row, new_buffer()
        other.line, other.depth, other.scope = self.line, self.depth, self.scope
        other.is_claimed, other.is_overlap, other.pending = True, is_overlap, NO_TEXT
        return other

    cdef int hold(self, Text pending) except -1:
        """Copies the pending text, so that it outlives its part of the tape."""
        self.held = pending.start[: pending.size]
        self.pending = bytes_text(self.held)

    cdef int fill(self, tuple columns, Text text, bint is_preserved, Escaping escaping) except -1:
        """Fills the columns, and writes the text with a mark for the first. The rest overlap it."""
        cdef Column column, owner = None
        cdef Text value
        for column in columns:
            value = column.value_of(text, is_preserved)
            if self.row.fill(column, value, self.line, self.is_overlap or owner is not None):
                owner = column
        write_slotted(self.out, text, is_preserved, owner, escaping)

    cdef inline int fill_content(
        self, tuple columns, Node* element, Text text, Escaping escaping
    ) except -1:
        """Fills the columns from an element's text. Even an empty element then gets an end tag."""
        self.fill(columns, text, element.is_preserved, escaping)
        self.start_tag_end = -1


@cython.final
cdef class Walker:
    cdef object plan
    cdef dict states, roots
    cdef Move verbatim
    cdef bint is_json, drops, refuses
    cdef Tape tape
    cdef Scope outermost_scope
    cdef Paths paths
    cdef RowBuffer buffer
    cdef bytes file
    cdef int64_t next_id
    cdef Py_ssize_t files
    cdef readonly object matched
    cdef list open_frames  # None stands for an element that is being dropped

    def __init__(self, plan):
        self.plan, self.states, self.is_json = plan, {}, plan.is_json
        self.verbatim = Move(plan.verbatim, self.states)
        self.drops, self.refuses = plan.on_unmapped == "drop", plan.on_unmapped == "error"
        self.paths, self.buffer, self.roots = Paths(self.is_json), RowBuffer(), {}
        self.outermost_scope = Scope({}, {})
        self.start_file("")

    @property
    def unmapped(self):
        return self.paths.counts()

    def start_file(self, str key):
        self.file, self.next_id, self.open_frames = key.encode(), first_id(key), []
        self.files, self.matched = self.files + 1, 0
        self.paths.forget_counts()

    cdef inline int _note_match(self, Matcher matcher) except -1:
        if matcher is not None and matcher.last_file != self.files:
            matcher.last_file, self.matched = self.files, self.matched | matcher.path_bits

    @property
    def row_count(self):
        return self.next_id - first_id(self.file.decode())

    def drain(self):
        return self.buffer.drain()

    def visit_root(self, TapeNode root not None):
        self._finish(self._enter_root(root), root.node())

    def open(self, TapeNode element not None):
        cdef Node* node = element.node()
        cdef WalkFrame frame = None, parent = self._innermost()
        if not self.open_frames:
            if not is_streamed(self._root_move(name_of(node)), node):
                return False
            frame = self._enter_root(element)
        elif parent is not None:
            if not self._can_stream(parent, node):
                return False
            self._write_loose_text(parent)
            frame = self._enter_next(parent, node)
        if frame is not None:
            frame.hold(node.text)
        self.open_frames.append(frame)
        return True

    def visit_children(self, TapeNode parent not None, Py_ssize_t count):
        cdef WalkFrame frame = self._innermost()
        if frame is not None:
            self._children(frame, parent.node(), count)
            frame.hold(frame.pending)

    def close(self, TapeNode element not None):
        cdef Node* node = element.node()
        cdef WalkFrame frame = self.open_frames.pop(), parent = self._innermost()
        if frame is not None:
            self._write_pending(frame)
            self._leave(frame, node)
        if parent is not None:
            parent.hold(node.tail)

    cdef WalkFrame _innermost(self):
        return self.open_frames[len(self.open_frames) - 1] if self.open_frames else None

    cdef bint _can_stream(self, WalkFrame parent, Node* element) except -1:
        if parent.state.choice(name_of(element)).looks_inside:
            return False
        if parent.group is not None:
            if not (parent.group.state.can_stream and self._can_stream(parent.group, element)):
                return False
        cdef Move move = self._move(parent, element)
        return move is None or is_streamed(move, element)

    cdef Move _root_move(self, XmlName name):
        if name not in self.roots:
            self.roots[name] = Move(self.plan.root(name.tag), self.states)
        return self.roots[name]

    cdef inline Move _move(self, WalkFrame parent, Node* element):
        if not (parent.state.leads_on or parent.state.is_open):
            return None
        cdef Move move = parent.state.move(element)
        self._note_match(move)
        return move

    cdef inline WalkFrame _enter_next(self, WalkFrame parent, Node* element):
        """Enters the parent's next child. Returns None if nothing of it is left to walk."""
        return self._enter_by(parent, element, self._move(parent, element))

    cdef WalkFrame _enter_by(self, WalkFrame parent, Node* element, Move move):
        cdef Choice choice
        if parent.state.counts_places:
            choice = parent.state.choice(name_of(element))
            parent.state = choice.state_after(outcomes(element, choice.conditions))
        if parent.group is not None:
            if move is None or (not starts_group(move) and self._is_mapped(parent.group, element)):
                parent.group.pending = parent.pending
                return self._enter_next(parent.group, element)
            self._end_group(parent)
        return self._enter_child(parent, element, move)

    cdef bint _is_mapped(self, WalkFrame frame, Node* element) except -1:
        return not frame.state.is_open and self._move(frame, element) is not None

    cdef int _wrap(self, WalkFrame parent, Node* element, Move move) except -1:
        """Starts a row around the element, and walks that. Only a group's row stays open."""
        cdef WalkFrame wrapper = WalkFrame.__new__(WalkFrame)
        wrapper.line, wrapper.name, wrapper.state = element.line, name_of(element), move.state
        wrapper.depth, wrapper.scope, wrapper.pending = parent.depth, parent.scope, parent.pending
        wrapper.is_claimed = parent.is_claimed
        wrapper.path = None if parent.is_claimed else self._path(parent)
        self._start_row(wrapper, parent, element, move.opening)
        self._finish(self._enter_next(wrapper, element), element)
        parent.group, parent.own_out, parent.out = wrapper, parent.out, wrapper.out
        if not move.opening.is_group:
            self._end_group(parent)

    cdef inline int _end_group(self, WalkFrame parent) except -1:
        cdef WalkFrame wrapper = parent.group
        if wrapper is not None:
            parent.group, parent.out = None, parent.own_out
            self._end_group(wrapper)
            self._end_row(wrapper, False)

    cdef int _children(self, WalkFrame frame, Node* element, Py_ssize_t count=-1) except -1:
        cdef Node* child = first_child(element)
        while child is not NULL and count != 0:
            self._write_loose_text(frame)
            if child.type == ELEMENT:
                move = self._move(frame, child)
                if is_plain_leaf(frame, child, move):
                    take_plain_leaf(frame, child, move)
                else:
                    self._finish(self._enter_by(frame, child, move), child)
            else:
                self._aside(frame, child)
            frame.pending = child.tail
            child = next_sibling(child)
            count -= 1

    cdef inline int _finish(self, WalkFrame frame, Node* element) except -1:
        if frame is not None:
            self._content(frame, element)
            self._leave(frame, element)

    cdef int _aside(self, WalkFrame frame, Node* aside) except -1:
        if self.is_json and frame.state.leads_on and next_is_no_item(aside):
            self.matched |= frame.state.choice(name_of(aside)).matched_by_name()
        if self.is_json and self.drops and not frame.is_claimed:
            if not frame.state.choice(name_of(aside)).has_candidates and not frame.state.is_open:
                return 0
        frame.out.write_escaped(frame.pending, AS_TEXT)
        frame.out.write(aside.text)

    cdef WalkFrame _enter_root(self, TapeNode root):
        cdef Move move = self._root_move(name_of(root.node()))
        cdef WalkFrame outside = WalkFrame.__new__(WalkFrame)
        outside.state, outside.row, outside.pending = move.state, self.buffer.new_row(), NO_TEXT
        outside.out, outside.path = outside.row.layout, self.paths.named("")
        outside.scope, self.tape = self.outermost_scope, root.tape
        return self._enter(outside, root.node(), move)

    cdef WalkFrame _enter_child(self, WalkFrame parent, Node* element, Move move):
        if move is not None:
            if move.overlap is not None:
                aside = parent.aside(parent.state, True)
                self._finish(self._enter_child(aside, element, move.overlap), element)
                self._end_group(aside)
            is_named_row = move.opening is not None and not move.opening.is_wildcard
            if is_named_row and element.kind == NULL_MEMBER:
                return self._enter(parent, element, self.verbatim)
            if not repeats(parent.row, move):
                return self._enter(parent, element, move)
        if parent.is_claimed or self._keeps(
            self._path_below(parent, name_of(element)), element.line
        ):
            return self._enter(parent, element, self.verbatim)
        return None

    cdef bint _keeps(self, CountedPath unmapped, int64_t line) except -1:
        if self.refuses:
            raise unmapped_error(unmapped.text, line)
        self.paths.count(unmapped, line)
        return not self.drops

    cdef CountedPath _path(self, WalkFrame frame):
        if frame.path is None:
            is_wildcard = frame.opening is not None and frame.opening.is_wildcard
            frame.path = self._path_below(frame.parent, ANY_NAME if is_wildcard else frame.name)
        return frame.path

    cdef CountedPath _path_below(self, WalkFrame parent, XmlName name):
        if self.is_json and parent.depth < 2:
            return self.paths.named(self.plan.schema.root.path)
        return self.paths.element(self._path(parent), name)

    cdef WalkFrame _enter(self, WalkFrame parent, Node* element, Move move):
        if move.opening is not None and move.opening.is_wrapper:
            self._wrap(parent, element, move)
            return None
        cdef WalkFrame frame = WalkFrame.__new__(WalkFrame)
        frame.line, frame.name = element.line, name_of(element)
        frame.state, frame.row, frame.out = move.state, parent.row, parent.out
        frame.depth, frame.scope, frame.pending = parent.depth + 1, parent.scope, NO_TEXT
        frame.is_claimed = parent.is_claimed or move is self.verbatim
        frame.parent, frame.is_overlap = parent, parent.is_overlap
        if move.opening is not None:
            self._start_row(frame, parent, element, move.opening)
        frame.out.write_escaped(parent.pending, AS_TEXT)
        self._start_tag(frame, element)
        return frame

    cdef int _start_row(
        self, WalkFrame frame, WalkFrame parent, Node* element, Opening opening
    ) except -1:
        cdef OpenRow row = self.buffer.new_row()
        row.id, row.parent_id, row.line = self.next_id, parent.row.id, frame.line
        self.next_id += 1
        row.scope = parent.scope.declarations
        if not opening.is_root:
            parent.row.opened.set_bit(opening.index)
            row.slot = OVERLAP_SLOT if parent.is_overlap else parent.row.place_child(opening)
        else:
            for aside in self.tape.prolog:
                row.layout.write_bytes(aside + b"\n")
        frame.row, frame.out, frame.opening, frame.is_overlap = row, row.layout, opening, False
        if opening.name_columns:
            self._fill_names(frame, opening)
        for column in opening.uri_columns:
            row.put(column, bytes_text(frame.name.uri), frame.line)

    cdef int _fill_names(self, WalkFrame frame, Opening opening) except -1:
        """Fills the `name()` columns. They need no mark, since the layout has the name too."""
        cdef bytes name = frame.name.tag_start[1:]
        if self.is_json:
            name = json_elements.name_as_text(frame.name.tag).encode()
        for column in opening.name_columns:
            frame.row.put(column, bytes_text(name), frame.line)

    cdef inline int _start_tag(self, WalkFrame frame, Node* element) except -1:
        cdef Node* attribute = first_attribute(element)
        write_tag_start(frame.out, element)
        if declarations_of(element) is not NULL:
            frame.scope = scope_inside(element, frame.scope)
            frame.out.write_bytes(frame.scope.own_declarations)
        while attribute is not NULL:
            if attribute.is_dropped:
                self._dropped_attribute(frame, attribute)
            else:
                self._attribute(frame, name_of(attribute), attribute.text)
            attribute = next_attribute(element, attribute)
        frame.out.write_character(c">")
        frame.start_tag_end = frame.out.size

    cdef int _attribute(self, WalkFrame frame, XmlName name, Text text) except -1:
        cdef tuple columns = frame.state.attribute(name)
        cdef tuple empty = frame.row.empty_among(() if columns is None else columns)
        cdef bint is_taken = len(empty) > 0 or (columns is not None and len(columns) == 0)
        for column in empty:
            self._note_match(<Column> column)
        if is_taken or frame.is_claimed or self._keeps(
            self.paths.attribute(self._path(frame), name), frame.line
        ):
            frame.out.write_bytes(frame.scope.attribute_start(name))
            frame.fill(empty, text, False, AS_ATTRIBUTE)
            frame.out.write_character(c'"')

    cdef int _dropped_attribute(self, WalkFrame frame, Node* attribute) except -1:
        cdef tuple columns = frame.state.attribute(name_of(attribute))
        for column in columns or ():
            self._note_match(<Column> column)
        frame.row.fill_dropped(columns, attribute, frame.line)

    cdef Column _fill_from(self, WalkFrame frame, tuple columns, Node* element):
        """Fills the columns. Returns the one that owns the element's text, and writes its mark."""
        cdef Column column, owner = None
        cdef bytes cell
        for column in columns:
            cell = inline_text(element, column)
            is_overlap = frame.is_overlap or owner is not None
            if frame.row.fill(column, bytes_text(cell), frame.line, is_overlap):
                owner = column
                frame.out.write_bytes(digest_mark(layout.INLINE, bytes_text(cell), owner))
        return owner

    cdef tuple _default_if_empty(self, WalkFrame frame, Node* element, tuple columns):
        cdef Column column
        for column in frame.state.texts:
            frame.row.found.set_bit(column.index)
        for column in columns:
            if column.has_default_if_empty and is_empty(element):
                frame.row.fill_default(column, frame.line)
        return frame.row.empty_among(columns)

    cdef int _default_if_missing(self, WalkFrame frame) except -1:
        cdef Column column
        for column in frame.state.defaults:
            is_settled = frame.row.has(column) or frame.row.found.has_bit(column.index)
            if not is_settled:
                frame.row.fill_default(column, frame.line)

    cdef int _content(self, WalkFrame frame, Node* element) except -1:
        if element.is_dropped:
            return frame.row.fill_dropped(frame.state.texts, element, frame.line)
        cdef tuple columns = self._text_columns(frame, element)
        cdef Column owner = None
        frame.is_claimed |= len(columns) > 0 or frame.state.is_text_claimed
        if frame.state.texts_have_defaults:
            columns = self._default_if_empty(frame, element, columns)
        for column in columns:
            if (<Column> column).is_markup:
                return self._markup(frame, element, columns)
        if columns and first_child(element) is NULL:
            return frame.fill_content(columns, element, element.text, AS_TEXT)
        if columns:
            owner = self._fill_from(frame, columns, element)
        if owner is not None and owner.is_discovered:
            frame.state = self.verbatim.state
        frame.pending = element.text
        self._children(frame, element)
        self._write_pending(frame)
        if owner is not None:
            frame.out.write_bytes(INLINE_END)

    cdef tuple _text_columns(self, WalkFrame frame, Node* element):
        cdef State state = frame.state
        cdef tuple columns = frame.row.empty_among(state.texts)
        if not columns:
            return ()
        if has_no_value(element):
            if not self.is_json or first_child(element) is NULL:
                return ()
            if state.leads_on or frame.is_overlap:
                return ()
            return tuple([column for column in columns if (<Column> column).is_typed])
        cdef bint has_text = has_own_value(element), is_branch = False
        cdef Node* child = first_child(element)
        while child is not NULL:
            if child.type == ELEMENT:
                is_branch = True
                if not has_text and (state.is_open or state.choice(name_of(child)).has_candidates):
                    return those_with_markup(columns, True)
            child = next_sibling(child)
        if (not is_branch or not state.leads_on) if has_text else state.discovers_blanks:
            return columns
        return tuple([column for column in columns if not (<Column> column).is_discovered])

    cdef int _markup(self, WalkFrame frame, Node* element, tuple columns) except -1:
        cdef WalkFrame aside = frame.aside(frame.state, True)
        if frame.state.leads_on:
            self._children(aside, element)
            self._end_group(aside)
        self._fill_from(aside, those_with_markup(columns, False), element)

        cdef WalkFrame copy = frame.aside(self.verbatim.state, frame.is_overlap)
        copy.pending = element.text
        self._children(copy, element)
        self._write_pending(copy)
        cdef bytes markup = text_bytes(copy.out.text()).replace(DTD_DEFAULTS_MARKUP, b"")
        frame.fill_content(those_with_markup(columns, True), element, bytes_text(markup), AS_MARKUP)

    cdef inline int _write_loose_text(self, WalkFrame frame) except -1:
        """Writes the pending text unless it is only whitespace."""
        if not is_blank(frame.pending):
            if frame.is_claimed or self._keeps(self.paths.text_in(self._path(frame)), frame.line):
                frame.out.write_escaped(frame.pending, AS_TEXT)
            frame.pending = NO_TEXT

    cdef inline int _write_pending(self, WalkFrame frame) except -1:
        self._write_loose_text(frame)
        self._end_group(frame)
        frame.out.write_escaped(frame.pending, AS_TEXT)

    cdef int _leave(self, WalkFrame frame, Node* element) except -1:
        if frame.out.size == frame.start_tag_end:
            frame.out.size -= 1
            frame.out.write_bytes(b"/>")
        else:
            frame.out.write_bytes(frame.name.end_tag)
        self._end_row(frame, element.kind == NULL_MEMBER)

    cdef inline int _end_row(self, WalkFrame frame, bint is_null) except -1:
        """Fills in the defaults that are due, and stores the row if the frame has one."""
        if frame.state.defaults and not is_null:
            self._default_if_missing(frame)
        if frame.opening is not None:
            if frame.opening.is_root:
                for aside in self.tape.epilog:
                    frame.out.write_bytes(b"\n" + aside)
            self.buffer.add(frame.row, frame.opening, self.file)


cdef inline int write_tag_start(Buffer out, Node* element) except -1:
    out.write_bytes(name_of(element).tag_start)
    if element.kind:
        out.write_bytes(JSON_KIND)
        out.data[out.size - 2] = element.kind


cdef inline bint is_plain_leaf(WalkFrame parent, Node* element, Move move) noexcept:
    """Whether the element is nothing but the text of one empty cell, as most are."""
    return (
        element.size == 1
        and move is not None
        and move.only_column is not None
        and parent.group is None
        and not parent.state.counts_places
        and element.text.size
        and not (has_outer_blanks(element.text) or parent.is_overlap)
        and not parent.row.has(move.only_column)
    )


cdef inline int take_plain_leaf(WalkFrame parent, Node* element, Move move) except -1:
    """Does for a plain leaf what entering, reading and leaving it would, with no frame."""
    parent.row.put(move.only_column, element.text, element.line)
    parent.out.write_escaped(parent.pending, AS_TEXT)
    parent.out.write_bytes(move.layout_of(element))


cdef Scope scope_inside(Node* element, Scope outer):
    key = text_bytes(declarations_of(element).text)
    if key not in outer.inner:
        own = declared_by(element)
        inherited = {prefix: uri for prefix, uri in outer.bindings.items() if prefix not in own}
        outer.inner[key] = Scope(own | inherited, outer.bindings)
    return outer.inner[key]


cdef bint is_streamed(Move move, Node* element):
    if move.state.is_open and not has_elements(element):
        return False  # It may yet be a leaf, whose text is a column.
    return move.state.can_stream and move.overlap is None and not opens_wrapper(move)


cdef inline bint next_is_no_item(Node* marker) noexcept:
    """Whether a JSON marker is that of an empty array."""
    cdef Node* after = next_sibling(marker)
    return after is NULL or after.name != marker.name


cdef inline bint starts_group(Move move):
    return move.opening is not None and move.opening.is_group


cdef inline bint repeats(OpenRow row, Move move) except -1:
    """Whether this is a second element where the spec has room for one."""
    if move.opening is not None:
        return move.opening.is_single and row.opened.has_bit(move.opening.index)
    return move.state.is_single_value and not row.empty_among(move.state.texts)


cdef tuple those_with_markup(tuple columns, bint wanted):
    return tuple([column for column in columns if (<Column> column).is_markup == wanted])
