# Redacting the tape before the walker sees it, so that no cell, layout or message has a secret.

cdef int hide(Node* node, Py_ssize_t size) except -1:
    """Turns `size` nodes into one aside that has no text. All that reads the tape passes it by."""
    node.type, node.kind, node.text.size = ASIDE, 0, 0
    node.head = node.size = <int32_t> size


@cython.final
cdef class Trail:
    """One way in which a plan leads through an element's children."""

    cdef State state
    cdef Trail group  # the row that takes the next children, if it is a group

    def __init__(self, State state):
        self.state = state


@cython.final
cdef class Redactor:
    """A visitor that redacts what a plan's columns say, in every match, and hands it on."""

    cdef object plan, hashed, inner
    cdef dict states, relevance
    cdef list open_trails
    cdef list texts  # that nodes point to, until those are released
    cdef bint has_open_nodes
    cdef readonly set matched

    def __init__(self, plan):
        self.plan, self.states, self.relevance, self.texts = plan, {}, {}, []
        self.has_open_nodes = any([table.is_open for table in plan.schema.tables.values()])
        self.start_file(None, None)

    def start_file(self, hashed, inner):
        self.hashed, self.inner = hashed, inner
        self.open_trails, self.matched = [], set()

    def visit_root(self, TapeNode root not None):
        self.texts = []
        self._redact(self._into_root(root.node()), root.node())
        self.inner.visit_root(root)

    def open(self, TapeNode element not None):
        cdef Node* node = element.node()
        cdef Trail trail
        cdef Choice choice
        if not self.open_trails:
            if not self._can_stream(self._root_move(node), node):
                return False
        for trail in self._innermost():
            choice = trail.state.choice(name_of(node))
            if trail.group is not None or choice.looks_inside:
                return False
            if not self._can_stream(choice.move(outcomes(node, choice.conditions)), node):
                return False
        if not self.inner.open(element):
            return False
        inside = self._into(self._innermost(), node) if self.open_trails else self._into_root(node)
        self.open_trails.append(inside)
        return True

    def visit_children(self, TapeNode parent not None, Py_ssize_t count):
        self.texts = []
        self._children(self._innermost(), parent.node(), count)
        self.inner.visit_children(parent, count)

    def close(self, TapeNode element not None):
        self.open_trails.pop()
        self.inner.close(element)

    cdef list _innermost(self):
        return self.open_trails[len(self.open_trails) - 1] if self.open_trails else []

    cdef Move _root_move(self, Node* root):
        return Move(self.plan.root(name_of(root).tag), self.states)

    cdef bint _can_stream(self, Move move, Node* element) except -1:
        """An element is held whole if it is a secret itself, or has one in its start tag."""
        cdef Node* attribute
        while move is not None:
            if self._matters(move.state):
                if not move.state.can_stream or opens_wrapper(move):
                    return False
                attribute = first_attribute(element)
                while attribute is not NULL:
                    if redacting(move.state.attribute(name_of(attribute)), None) is not None:
                        return False
                    attribute = next_attribute(element, attribute)
                if self.has_open_nodes and not self._keeps_a_child(move.state, element):
                    return False
            move = move.overlap
        return True

    cdef bint _keeps_a_child(self, State state, Node* element) except -1:
        """Whether an unfinished element is sure to be no leaf, whose text an open node takes."""
        cdef Trail trail = Trail(state), inner
        cdef Column column
        cdef Node* child = first_child(element)
        while child is not NULL:
            if child.type == ELEMENT:
                if next_sibling(child) is NULL and trail.state.choice(name_of(child)).looks_inside:
                    return False
                column = None
                for inner in self._into([trail], child):
                    column = redacting(inner.state.texts, column)
                if column is None or column.redaction != REMOVE:
                    return True
            child = next_sibling(child)
        return False

    cdef bint _matters(self, State state) except -1:
        matters = self.relevance.get(state)
        if matters is None:
            matters = self.relevance[state] = state.state.leads_to_secrets
        return matters

    cdef list _into_root(self, Node* root):
        cdef list inside = []
        self._take(Trail(None), self._root_move(root), root, inside)
        return inside

    cdef list _into(self, list trails, Node* element):
        """Moves the trails past an element, and returns those that lead on inside it."""
        cdef list inside = []
        for trail in trails:
            self._follow(trail, element, inside)
        return inside

    cdef int _follow(self, Trail trail, Node* element, list inside) except -1:
        cdef Move move = None
        cdef Choice choice
        if trail.state.leads_on:
            choice = trail.state.choice(name_of(element))
            holding = outcomes(element, choice.conditions) if choice.conditions else ()
            move = choice.move(holding)
            if trail.state.counts_places:
                trail.state = choice.state_after(holding)
        if trail.group is not None:
            if move is None or (not starts_group(move) and takes(trail.group.state, element)):
                return self._follow(trail.group, element, inside)
            trail.group = None
        self._take(trail, move, element, inside)

    cdef int _take(self, Trail trail, Move move, Node* element, list inside) except -1:
        cdef Trail wrapper
        if move is None:
            return 0
        if move.overlap is not None:
            self._take(Trail(None), move.overlap, element, inside)
        if opens_wrapper(move):
            wrapper = Trail(move.state)
            self._follow(wrapper, element, inside)
            trail.group = wrapper if move.opening.is_group else None
        elif self._matters(move.state):
            inside.append(Trail(move.state))

    cdef int _children(self, list trails, Node* parent, Py_ssize_t count=-1) except -1:
        cdef Node* child = first_child(parent) if trails else NULL
        while child is not NULL and count != 0:
            if child.type == ELEMENT:
                self._redact(self._into(trails, child), child)
            elif child.name is not NULL and child.text.size:
                self._marker(trails, child)
            child = next_sibling(child)
            count -= 1

    cdef int _marker(self, list trails, Node* marker) except -1:
        """Removes the marker of a JSON array that goes as a whole."""
        cdef Trail trail
        cdef Column column
        cdef Choice choice
        cdef Move move
        for trail in trails:
            if trail.state.leads_on and not trail.state.counts_places:
                choice = trail.state.choice(name_of(marker))
                move = None if choice.conditions else choice.move(())
                column = None if move is None else redacting(move.state.texts, None)
                if column is not None and column.redaction == REMOVE:
                    self.matched.add(column.name)
                    hide(marker, 1)

    cdef int _redact(self, list trails, Node* element) except -1:
        cdef Trail trail
        cdef Column column = None
        if not trails:
            return 0
        cdef Node* attribute = first_attribute(element)
        while attribute is not NULL:
            self._attribute(trails, attribute)
            attribute = next_attribute(element, attribute)
        for trail in trails:
            column = redacting(trail.state.texts, column)
        if column is None:
            return self._children(trails, element)
        self.matched.add(column.name)
        if column.redaction == REMOVE:
            return hide(element, element.size)
        cdef Node* child = first_child(element)
        if element.is_dropped or (child is NULL and has_no_value(element)):
            return 0
        is_made_of_parts = has_elements(element) and not has_own_text(element)
        parts = parts_text(element) if is_made_of_parts and column.redaction == HASH else None
        self._replace(element, column, inline_text(element, column), parts)
        if child is not NULL:
            hide(child, element.size - element.head)
            child.tail.size = 0
        if element.kind:
            element.kind = NULL_ITEM if element.is_dropped else STRING

    cdef int _attribute(self, list trails, Node* attribute) except -1:
        cdef Trail trail
        cdef Column column = None
        for trail in trails:
            column = redacting(trail.state.attribute(name_of(attribute)), column)
        if column is not None and not attribute.is_dropped:
            self.matched.add(column.name)
            value = text_bytes(column.value_of(attribute.text, False))
            self._replace(attribute, column, b"" if column.redaction == REMOVE else value)

    cdef int _replace(self, Node* node, Column column, bytes value, bytes parts=None) except -1:
        """A dropped node has no text, but points to its value, which rules may need."""
        node.is_dropped = column.redaction != HASH
        if column.redaction == HASH and not is_blank(bytes_text(value)):
            value = self.hashed(value.decode(), (parts or value).decode()).encode()
        self.texts.append(value)
        node.text = Text(<const char*> value, 0 if node.is_dropped else len(value))


cdef bytes parts_text(Node* element):
    """Returns a text that differs if any name or value inside does. JSON members have no order."""
    cdef Node* child = first_child(element)
    cdef Node* attribute
    cdef list parts = [], attributes
    while child is not NULL:
        if child.type == ELEMENT:
            attribute, attributes = first_attribute(child), []
            while attribute is not NULL:
                attributes.append(named(attribute, text_bytes(attribute.text)))
                attribute = next_attribute(child, attribute)
            content = b"@%b=%b" % (b"".join(sorted(attributes)), parts_text(child))
            order = name_of(child).tag if element.kind else "", len(parts)
            parts.append((order, named(child, content)))
        child = next_sibling(child)
    text = plain_text(element) if has_own_text(element) else b""
    return b"%d:%b%b" % (len(text), text, b"".join([part for _, part in sorted(parts)]))


cdef bytes named(Node* node, bytes content):
    name = name_of(node).tag.rpartition("}")[2].encode()
    return b"%b %d:%b" % (name, len(content), content)


cdef inline bint opens_wrapper(Move move):
    return move.opening is not None and move.opening.is_wrapper


cdef bint takes(State state, Node* element) except -1:
    cdef Choice choice = state.choice(name_of(element))
    return not state.is_open and choice.move(outcomes(element, choice.conditions)) is not None


cdef Column redacting(tuple columns, Column strictest):
    """Returns the column that leaves least of a value, if any redacts it."""
    cdef Column column
    for column in columns or ():
        if column.redaction > (KEEP if strictest is None else strictest.redaction):
            strictest = column
    return strictest
