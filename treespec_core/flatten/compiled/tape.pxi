# The tape: a document's nodes in one flat array, in document order.
#
# An element is followed by its namespace declarations and attributes, and then by its children.
# As in lxml, text is no node: an element has its leading text, and each child the text after it.

from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport memmove

cdef enum NodeType:
    ELEMENT
    ATTRIBUTE
    DECLARATIONS  # its text is a prefix and a URI for each, all ended by zero bytes
    ASIDE  # a comment, an instruction or a JSON marker; its text is its markup


cdef struct Node:
    PyObject* name  # of a JSON marker, that of the member
    Text text
    Text tail
    int64_t line
    int32_t size  # how many nodes it spans, with all that it holds
    int32_t head  # how many nodes come before its first child, itself included
    int32_t above  # how far back its parent is, or 0 for the root
    char type
    char kind  # one of the kinds in `json_elements`, or 0 in XML
    char is_preserved  # by xml:space
    char is_dropped  # by redaction


cdef Py_ssize_t DEEPEST = MAX_DEPTH, LONGEST = MAX_VALUE_BYTES
cdef Py_ssize_t MOST_NODES = 2**31 - 1


cdef inline XmlName name_of(Node* node):
    return <XmlName> node.name


cdef inline Node* parent_of(Node* node) noexcept:
    return node - node.above if node.above else NULL


cdef inline Node* first_child(Node* element) noexcept:
    return element + element.head if element.head < element.size else NULL


cdef inline Node* next_sibling(Node* node) noexcept:
    """Returns NULL after the last child, and after the last so far of an unfinished element."""
    return node + node.size if node.above + node.size < (node - node.above).size else NULL


cdef inline Node* first_attribute(Node* element) noexcept:
    return next_attribute(element, element + (declarations_of(element) is not NULL))


cdef inline Node* next_attribute(Node* element, Node* attribute) noexcept:
    return attribute + 1 if attribute + 1 < element + element.head else NULL


cdef inline Node* declarations_of(Node* element) noexcept:
    return element + 1 if element.head > 1 and element[1].type == DECLARATIONS else NULL


cdef dict declared_by(Node* element):
    """Returns the URI of each prefix that the element declares."""
    cdef Node* declarations = declarations_of(element)
    parts = [] if declarations is NULL else decoded(declarations.text).split("\0")
    return {prefix or None: uri for prefix, uri in zip(parts[::2], parts[1::2])}


cdef inline void move_text(Text* text, Py_ssize_t distance) noexcept:
    text.start = <const char*> (<uintptr_t> text.start + distance)


@cython.final
cdef class Tape:
    """Holds the part of one document that has been parsed and not yet released."""

    cdef Names names
    cdef Buffer memory, characters
    cdef Node* nodes
    cdef Py_ssize_t length, depth
    cdef Py_ssize_t current  # the innermost unfinished element, or -1
    cdef Py_ssize_t last_closed  # the node whose tail is being read, or -1 in a leading text
    cdef Py_ssize_t documents
    cdef readonly list prolog, epilog

    def __cinit__(self):
        self.names, self.memory, self.characters = Names(), new_buffer(), new_buffer()
        self.characters.extend(0)
        self.clear()

    @property
    def root(self):
        """The outermost element as far as it has been parsed, or None if it has not begun."""
        self.measure()
        return node_at(self, self.nodes) if self.length else None

    cpdef void measure(self) noexcept:
        cdef Node* element = self.nodes + self.current if self.current >= 0 else NULL
        while element is not NULL:
            element.size = <int32_t> (self.nodes + self.length - element)
            element = parent_of(element)

    def release(self, TapeNode parent not None, Py_ssize_t count):
        """Removes the first children of an element, which must be complete with their tails."""
        cdef Node* element = parent.node()
        cdef Node* last = first_child(element)
        if count < 1 or count > len(parent):
            raise IndexError(count)
        for _ in range(count - 1):
            last = next_sibling(last)
        self._remove_up_to(element, last)

    cdef void _remove_up_to(self, Node* element, Node* last) noexcept:
        cdef Node* gap = first_child(element)
        cdef Node* kept = last + last.size
        cdef Node* node = element
        cdef Py_ssize_t nodes = kept - gap, remaining = self.nodes + self.length - kept, index
        cdef char* text_gap = <char*> element.text.start + element.text.size
        cdef const char* text_kept = last.tail.start + last.tail.size
        cdef Py_ssize_t size = text_kept - text_gap
        memmove(text_gap, text_kept, self._end() - text_kept)
        memmove(gap, kept, remaining * sizeof(Node))
        while node is not NULL:
            node.size -= nodes
            if node.tail.start >= text_kept:
                move_text(&node.tail, -size)
            node = parent_of(node)
        for index in range(remaining):
            move_text(&gap[index].text, -size)
            move_text(&gap[index].tail, -size)
            if gap[index].above > index:
                gap[index].above -= nodes
        self.current -= nodes * (self.current >= kept - self.nodes)
        self.last_closed -= nodes * (self.last_closed >= kept - self.nodes)
        self.length -= nodes
        self.characters.size -= size

    cdef void clear(self) noexcept:
        self.length = self.depth = self.characters.size = 0
        self.current = self.last_closed = -1
        self.prolog, self.epilog = [], []
        self.documents += 1

    cdef inline char* _end(self) noexcept:
        return self.characters.data + self.characters.size

    cdef inline Node* add(self, NodeType type, PyObject* name, int64_t line) except NULL:
        """Appends a node with no text. Its address holds until the next one is added."""
        if (self.length + 1) * <Py_ssize_t> sizeof(Node) > self.memory.capacity:
            self._grow_nodes(line)
        cdef Node* node = self.nodes + self.length
        node.name, node.type, node.line, node.kind = name, type, line, 0
        node.is_dropped = False
        node.text = node.tail = Text(self._end(), 0)
        node.size = node.head = 1
        node.above = <int32_t> (self.length - self.current) if self.current >= 0 else 0
        node.is_preserved = self.current >= 0 and self.nodes[self.current].is_preserved
        self.length += 1
        return node

    cdef int _grow_nodes(self, int64_t line) except -1:
        if self.length >= MOST_NODES // 2:
            raise SourceError("one element is too large to hold; map what repeats in it", line)
        self.memory.grow(max(2 * self.length, 1024) * sizeof(Node))
        self.nodes = <Node*> self.memory.data

    cdef inline Node* open(self, PyObject* name, int64_t line) except NULL:
        if self.depth >= DEEPEST:
            raise too_deep(line)
        cdef Node* element = self.add(ELEMENT, name, line)
        self.current, self.last_closed = self.length - 1, -1
        self.depth += 1
        return element

    cdef inline void end_start_tag(self) noexcept:
        cdef Node* element = self.nodes + self.current
        element.head = <int32_t> (self.length - self.current)
        element.text.start = self._end()

    cdef inline void close(self) noexcept:
        cdef Node* element = self.nodes + self.current
        element.size = <int32_t> (self.length - self.current)
        element.tail.start = self._end()
        self.last_closed = self.current
        self.current = self.current - element.above if element.above else -1
        self.depth -= 1

    cdef int add_aside(self, PyObject* name, Text markup, int64_t line) except -1:
        cdef Node* aside = self.add(ASIDE, name, line)
        self.extend(&aside.text, markup)
        aside.tail.start, self.last_closed = self._end(), self.length - 1

    cdef inline Text* open_text(self) noexcept:
        """Returns the text that further characters belong to."""
        if self.last_closed < 0:
            return &self.nodes[self.current].text
        return &self.nodes[self.last_closed].tail

    cdef inline bint has_room(self, Py_ssize_t size) noexcept:
        return self.characters.size + size < self.characters.capacity

    cdef inline void extend_in_room(self, Text* text, Text more) noexcept:
        copy_text(self._end(), more)
        self.characters.size += more.size
        text.size += more.size

    cdef inline int extend(self, Text* text, Text more) except -1:
        """Appends to a text, which must be the last on the tape."""
        if text.size + more.size > LONGEST:
            raise too_long(self.nodes[self.length - 1].line)
        if not self.has_room(more.size):
            self._grow_characters(more.size)
        self.extend_in_room(text, more)

    cdef int _grow_characters(self, Py_ssize_t more) except -1:
        cdef uintptr_t before = <uintptr_t> self.characters.data
        cdef Py_ssize_t index
        self.characters.grow(2 * self.characters.capacity + more)
        for index in range(self.length):
            move_text(&self.nodes[index].text, <uintptr_t> self.characters.data - before)
            move_text(&self.nodes[index].tail, <uintptr_t> self.characters.data - before)
