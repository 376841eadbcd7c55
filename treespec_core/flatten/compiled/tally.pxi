# The inner loop of inference, which counts the elements and the values at each path.

cdef class PathCounter:
    """The counts at one path. A subclass makes the counters below it, in `meet` and `attribute`."""

    cdef public Py_ssize_t visit, branches, leaves, loose_texts
    cdef public bint repeats, has_strings, has_one_name
    cdef public dict values
    cdef public object sampler
    cdef Py_ssize_t parent_visit
    # By name: the children that have come first, and the siblings that have come next. One look-up
    # thus both finds a counter and shows that the order is known.
    cdef dict first, next, by_attribute

    def __cinit__(self):
        self.values, self.first, self.next, self.by_attribute = {}, {}, {}, {}
        self.has_one_name = True

    def walk(self, TapeNode first not None, Py_ssize_t count, PathCounter previous=None):
        """Counts children of the current element, and returns the last child's counter."""
        return self._walk(first.tape, first.node(), count, previous)

    def open(self, TapeNode child not None, PathCounter previous):
        """Counts a child whose own children will come in parts, and returns its counter."""
        cdef PathCounter counter = self._arrive(child.tape, child.node(), previous)
        counter._enter(child.node())
        return counter

    cdef PathCounter _walk(self, Tape tape, Node* node, Py_ssize_t count, PathCounter previous):
        while node is not NULL and count != 0:
            self.loose_texts += not is_blank(node.tail)
            if node.type == ELEMENT:
                previous = self._arrive(tape, node, previous)
                previous._count_content(tape, node)
            elif node.name is not NULL:
                self._below(name_of(node)).repeats = True
            node, count = next_sibling(node), count - 1
        return previous

    cdef PathCounter _below(self, XmlName name):
        return self.child(name.tag)

    cdef PathCounter _arrive(self, Tape tape, Node* element, PathCounter previous):
        cdef dict expected = self.first if previous is None else previous.next
        cdef PathCounter counter = <PathCounter> expected.get(name_of(element))
        cdef Node* attribute = first_attribute(element)
        if counter is None:
            counter = self.meet(name_of(element).tag, previous)
            if counter.has_one_name:
                expected[name_of(element)] = counter
        counter.repeats |= counter.parent_visit == self.visit
        counter.parent_visit = self.visit
        while attribute is not NULL:
            counter._attribute(name_of(attribute))._count(attribute.text, tape, element)
            attribute = next_attribute(element, attribute)
        return counter

    cdef inline PathCounter _attribute(self, XmlName name):
        cdef PathCounter counter = <PathCounter> self.by_attribute.get(name)
        if counter is None:
            counter = self.by_attribute[name] = self.attribute(name.tag)
        return counter

    cdef inline void _enter(self, Node* element) noexcept:
        self.visit += 1
        self.branches += 1
        self.loose_texts += not is_blank(element.text)

    cdef int _count_content(self, Tape tape, Node* element) except -1:
        cdef Py_ssize_t loose_texts = self.loose_texts
        if first_child(element) is NULL:
            self.has_strings |= element.kind == STRING
            return self._count(element.text, tape, element)
        self._enter(element)
        if self._walk(tape, first_child(element), -1, None) is None:
            self.branches, self.loose_texts = self.branches - 1, loose_texts
            text = all_text(element)
            self._count(text.text(), tape, element)

    cdef int _count(self, Text text, Tape tape, Node* element) except -1:
        self.leaves += 1
        if not element.kind:
            text = trimmed(text)
        if text.size:
            value = decoded(text)
            self.values[value] = <Py_ssize_t> self.values.get(value, 0) + 1
            if self.sampler is not None:
                self.sampler.note(value, node_at(tape, element))
