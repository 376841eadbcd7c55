# Nodes of the tape as Python objects, for the code that looks at few of them.

@cython.final
@cython.freelist(16)
cdef class TapeNode:
    """A place on the tape. It is valid until a node before it is released."""

    cdef Tape tape
    cdef Py_ssize_t index, document

    def __init__(self):
        raise TypeError("a node comes from a tape")

    cdef inline Node* node(self) except NULL:
        if self.document != self.tape.documents or self.index >= self.tape.length:
            raise ReferenceError("the node is no longer on the tape")
        return self.tape.nodes + self.index

    @property
    def is_element(self):
        return self.node().type == ELEMENT

    @property
    def tag(self):
        cdef Node* node = self.node()
        return "" if node.name is NULL else name_of(node).tag

    @property
    def kind(self):
        return chr(self.node().kind).strip("\0")

    @property
    def line(self):
        return self.node().line

    @line.setter
    def line(self, int64_t line):
        self.node().line = line

    @property
    def text(self):
        return decoded(self.node().text)

    @property
    def tail(self):
        return decoded(self.node().tail)

    @property
    def all_text(self):
        text = all_text(self.node())
        return decoded(text.text())

    @property
    def attributes(self):
        cdef Node* element = self.node()
        cdef Node* attribute = first_attribute(element)
        found = {}
        while attribute is not NULL:
            found[name_of(attribute).tag] = decoded(attribute.text)
            attribute = next_attribute(element, attribute)
        return found

    @property
    def declared(self):
        return declared_by(self.node())

    @property
    def parent(self):
        return node_at(self.tape, parent_of(self.node()))

    @property
    def first(self):
        return node_at(self.tape, first_child(self.node()))

    @property
    def next(self):
        return node_at(self.tape, next_sibling(self.node()))

    @property
    def previous(self):
        cdef Node* node = self.node()
        cdef Node* before = node - 1
        if not node.above or node == first_child(parent_of(node)):
            return None
        while parent_of(before) != parent_of(node):
            before = parent_of(before)
        return node_at(self.tape, before)

    def is_identical(self, TapeNode other not None):
        cdef Node* ours = self.node()
        cdef Node* theirs = other.node()
        cdef Py_ssize_t index
        if ours.size != theirs.size or not are_alike(ours, theirs):
            return False
        for index in range(1, ours.size):
            if not are_alike(ours + index, theirs + index):
                return False
            if not are_equal(ours[index].tail, theirs[index].tail):
                return False
        return True

    def __len__(self):
        cdef Node* child = first_child(self.node())
        cdef Py_ssize_t count = 0
        while child is not NULL:
            child, count = next_sibling(child), count + 1
        return count

    def __bool__(self):
        return True

    def __iter__(self):
        child = self.first
        while child is not None:
            yield child
            child = child.next


cdef inline bint are_alike(Node* one, Node* other) except -1:
    """Compares two nodes, which may be of different tapes, without their tails and children."""
    return (
        one.type == other.type
        and one.kind == other.kind
        and one.size == other.size
        and are_equal(one.text, other.text)
        and (one.name is NULL) == (other.name is NULL)
        and (one.name is NULL or name_of(one).tag == name_of(other).tag)
    )


cdef TapeNode node_at(Tape tape, Node* node):
    if node is NULL:
        return None
    cdef TapeNode place = TapeNode.__new__(TapeNode)
    place.tape, place.index, place.document = tape, node - tape.nodes, tape.documents
    return place
