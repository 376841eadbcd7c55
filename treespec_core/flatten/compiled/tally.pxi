# The inner loop of inference, which counts the elements and the values at each path.

cdef enum:
    BYTES_FOR_A_VALUE = 100  # what Python needs beyond its characters


cdef class CountingState:
    """What all the counters of one walk share."""

    cdef public Py_ssize_t held_bytes
    cdef public object file, kind_ranking


cdef class PathCounter:
    """The counts at one path. A subclass makes the others: `meet`, `attribute` and `variant`."""

    cdef public Py_ssize_t visit, branches, leaves, loose_texts, filled
    cdef public bint repeats, has_strings, has_one_name, keeps_only_extremes
    cdef public bint has_variants, is_header
    cdef public Py_ssize_t variants_above
    cdef public dict values, variants
    cdef public PathCounter plain  # for a variant, the counter that has its name and its order
    cdef public CountingState walk_state
    cdef public RankFilter sampler
    cdef Py_ssize_t parent_visit, array_visit, place, shortest, longest
    cdef bint is_in_row  # whether the current element is an array that starts with a plain value
    cdef bytes lowest
    # By name: the children that have come first, and the siblings that have come next. One look-up
    # thus both finds a counter and shows that the order is known.
    cdef ByName first, next, by_attribute, by_marker

    def __cinit__(self):
        self.first, self.next, self.by_attribute, self.by_marker = [ByName() for _ in range(4)]
        self.values, self.variants, self.has_one_name = {}, {}, True

    def walk(self, TapeNode first not None, Py_ssize_t count, PathCounter previous=None):
        """Counts children of the current element, and returns the last child's counter."""
        return self._walk(first.tape, first.node(), count, previous)

    def open(self, TapeNode child not None, PathCounter previous):
        """Counts a child whose own children will come in parts, and returns its counter."""
        cdef PathCounter counter = self._arrive(child.tape, child.node(), previous, True)
        counter._enter(child.node())
        return counter

    cdef PathCounter _walk(self, Tape tape, Node* node, Py_ssize_t count, PathCounter previous):
        while node is not NULL and count != 0:
            self.loose_texts += not is_blank(node.tail)
            if node.type == ELEMENT:
                previous = self._arrive(tape, node, previous, False)
                previous._count_content(tape, node)
            elif node.name is not NULL:
                items = self._below(name_of(node))
                items.repeats, items.array_visit = True, self.visit
            node, count = next_sibling(node), count - 1
        return previous

    cdef PathCounter _below(self, XmlName name):
        cdef PathCounter counter = <PathCounter> self.by_marker.get(name)
        if counter is None:
            counter = self.child(name.tag)
            if counter.has_one_name:
                self.by_marker.entries[name] = counter
        return counter

    cdef PathCounter _arrive(self, Tape tape, Node* element, PathCounter previous, bint is_open):
        if previous is not None and previous.plain is not None:
            previous = previous.plain
        cdef ByName expected = self.first if previous is None else previous.next
        cdef PathCounter counter = <PathCounter> expected.get(name_of(element))
        cdef Node* attribute = first_attribute(element)
        if counter is None:
            counter = self.meet(name_of(element).tag, previous)
            if counter.has_one_name:
                expected.entries[name_of(element)] = counter
        counter.place = counter.place + 1 if counter.parent_visit == self.visit else 1
        counter.repeats |= counter.place > 1
        counter.parent_visit = self.visit
        if counter.has_variants:
            counter = counter._variant(self, element, is_open)
        while attribute is not NULL:
            counter._attribute(name_of(attribute))._count(attribute.text, tape, element)
            attribute = next_attribute(element, attribute)
        return counter

    cdef PathCounter _variant(self, PathCounter parent, Node* element, bint is_open):
        cdef Node* kind
        if parent.is_in_row or (self.is_header and self.array_visit == parent.visit):
            key = self.place
        elif element.kind == ARRAY:
            if self.place > 1 or kind_of_first_item(element) != STRING:
                return self
            key = 0
        elif element.size == 1 or self.variants_above >= DEEPEST_KIND:
            return self
        else:
            kind = kind_of(element, self.walk_state.kind_ranking)
            if kind is NULL or (is_open and may_be_unfinished(kind)):
                return self
            if self.variants_above and name_of(kind).kind_rank > LAST_SURE_RANK:
                # Kinds within kinds multiply the paths, so a guess must be about a list's items.
                if self.variants_above > 1 or (element.kind and self.array_visit != parent.visit):
                    return self
            key = (kind.type != ELEMENT, name_of(kind).tag, decoded(kind.text))
        return self.variants.get(key) or self.variant(key)

    cdef inline PathCounter _attribute(self, XmlName name):
        cdef PathCounter counter = <PathCounter> self.by_attribute.get(name)
        if counter is None:
            counter = self.by_attribute.entries[name] = self.attribute(name.tag)
        return counter

    cdef inline void _enter(self, Node* element) noexcept:
        self.visit += 1
        self.branches += 1
        self.is_in_row = kind_of_first_item(element) not in (0, OBJECT, ARRAY)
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
        if not text.size:
            return 0
        self.filled += 1
        if self.keeps_only_extremes and not self._is_extreme(text):
            return 0
        value = decoded(text)
        cdef Py_ssize_t count = self.values.get(value, 0)
        self.values[value] = count + 1
        if not count:
            self.walk_state.held_bytes += text.size + BYTES_FOR_A_VALUE
        if self.sampler is not None and self.sampler.passes(trimmed(text), self.walk_state.file):
            self.sampler.note(value, node_at(tape, element))

    cdef bint _is_extreme(self, Text text) except -1:
        """Whether it is the shortest, the longest or the lowest so far."""
        cdef Py_ssize_t length = text.size
        if not 4 * self.shortest <= length <= self.longest:
            length = characters_in(text)
        cdef bint is_lowest = self.lowest is None or is_lower(text, bytes_text(self.lowest))
        if not is_lowest and self.shortest <= length <= self.longest:
            return False
        length = characters_in(text)
        self.shortest, self.longest = min(self.shortest or length, length), max(self.longest, length)
        if is_lowest:
            self.lowest = text_bytes(text)
        return True


cdef inline Py_ssize_t characters_in(Text text) noexcept:
    cdef Py_ssize_t count = 0, index
    for index in range(text.size):
        count += (text.start[index] & 0xC0) != 0x80
    return count


cdef inline bint is_lower(Text one, Text other) noexcept:
    cdef int order = memcmp(one.start, other.start, min(one.size, other.size))
    return order < 0 or (order == 0 and one.size < other.size)
