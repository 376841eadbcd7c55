# Feeding yyjson from a stream. It parses whole values, so an object or an array that is larger
# than the window is entered here, and yyjson is given its keys and values one at a time.

cdef enum:
    # A value that ends or fails this near to the window's end may only have been cut by it.
    MARGIN = 16
    EXCERPT = 30

cdef enum Expected:
    FIRST_ENTRY
    NEXT_ENTRY
    COLON
    MEMBER_VALUE
    COMMA


class JsonSyntaxError(Exception):
    """Its arguments are the cause, the line, and the bytes before and after the place."""


@cython.final
cdef class Container:
    """An object or an array that has been entered."""

    cdef XmlName name  # of its items, or of its current member
    cdef dict earlier  # None in an array
    cdef bint has_element
    cdef Expected expected

    cdef inline char closing(self) noexcept:
        return c"]" if self.earlier is None else c"}"


@cython.final
cdef class JsonParser:
    """Parses UTF-8 JSON values, one after another, as the children of one outermost element.

    With `lists_roots` the first value is an array, and its items are the children instead.
    """

    cdef JsonValues values
    cdef Buffer source, copy  # yyjson overwrites the copy
    cdef Py_ssize_t at, window, wanted
    cdef bint is_last, lists_roots
    cdef list entered
    cdef readonly Py_ssize_t count  # of the outermost values that have begun

    def __cinit__(self, Tape tape not None, Py_ssize_t window, bint lists_roots, int64_t first_line):
        self.values, self.window, self.lists_roots = JsonValues(tape), window, lists_roots
        self.source, self.copy, self.entered = new_buffer(), new_buffer(), []
        self.source.extend(0)
        self.values.line = first_line
        tape.clear()
        roots = tape.names.member(bytes_text(json_elements.ROOTS.encode()))
        tape.open(<PyObject*> roots, 1)

    @property
    def line(self):
        return self.values.line

    def feed(self, bytes chunk not None, bint is_last):
        cdef Py_ssize_t done = max(0, self.at - EXCERPT)
        if done:
            memmove(self.source.data, self.source.data + done, self.source.size - done)
        self.source.size -= done
        self.at -= done
        self.source.write_bytes(chunk)
        self.source.data[self.source.size] = 0
        self.is_last = is_last
        if self._left() < self.wanted and not is_last:
            return
        self._restore_copy()
        while self._finds_token() and self._step():
            pass
        # An unfinished value is parsed again from its start, so wait until there is twice as much.
        self.wanted = 2 * self._left() if self._left() > self.window else 0
        if is_last and self.entered:
            self._fail("unexpected end of data", self.at)
        if is_last:
            self.values.tape.close()

    cdef inline Py_ssize_t _left(self) noexcept:
        return self.source.size - self.at

    cdef int _restore_copy(self) except -1:
        self.copy.size = 0
        self.copy.write(self.source.text())
        self.copy.pad_to(self.source.size + YYJSON_PADDING_SIZE)

    cdef bint _finds_token(self) noexcept:
        cdef Py_ssize_t end = self.source.size - (0 if self.is_last else 1)
        while self.at < end and is_space(self.source.data[self.at]):
            self.values.line += ends_line(self.source.data + self.at)
            self.at += 1
        return self.at < end

    cdef bint _step(self) except -1:
        """Takes the next value or punctuation. Returns False if that needs more of the text."""
        if not self.entered:
            if self.lists_roots and self.count:
                self._fail("more after the array", self.at)
            is_read = self._value(self.values.item, None)
            self.count += is_read
            return is_read
        cdef Container inner = self.entered[len(self.entered) - 1]
        cdef char character = self.source.data[self.at]
        if character == inner.closing() and inner.expected in (FIRST_ENTRY, COMMA):
            self.at += 1
            self.entered.pop()
            if inner.has_element:
                self.values.tape.close()
        elif character == inner.closing() and inner.expected == NEXT_ENTRY:
            self._fail("trailing comma", self.at)
        elif inner.expected == COMMA:
            self._take(b",", inner, NEXT_ENTRY)
        elif inner.expected == COLON:
            self._take(b":", inner, MEMBER_VALUE)
        elif inner.earlier is not None and inner.expected != MEMBER_VALUE:
            return self._key(inner)
        elif self._value(inner.name, inner.earlier):
            inner.expected = COMMA
        else:
            return False
        return True

    cdef int _take(self, bytes punctuation, Container inner, Expected then) except -1:
        if self.source.data[self.at] != punctuation[0]:
            self._fail(f"unexpected character, expected {punctuation.decode()!r}", self.at)
        self.at += 1
        inner.expected = then

    cdef bint _key(self, Container inner) except -1:
        if self.source.data[self.at] != c'"':
            self._fail("unexpected character, expected a string for object key", self.at)
        cdef yyjson_doc* document = self._parse()
        if document is NULL:
            return False
        try:
            inner.name, inner.expected = self.values.tape.names.member(json_text(document.root)), COLON
            self.at += document.dat_read
        finally:
            yyjson_doc_free(document)
        return True

    cdef bint _value(self, XmlName name, dict earlier) except -1:
        """Adds an item, or with `earlier` a member."""
        cdef yyjson_doc* document = self._parse()
        if document is NULL:
            return self._enters(name, earlier)
        cdef Text text = Text(self.source.data + self.at, document.dat_read)
        try:
            self.values.start(text)
            if earlier is not None:
                self.values.add_unless_repeated(name, document.root, earlier)
            elif self.lists_roots and not self.entered:
                self.values.add_roots(document.root)
            else:
                self.values.add(name, document.root, True)
            self.values.end(text)
        finally:
            yyjson_doc_free(document)
        self.at += text.size
        return True

    cdef bint _enters(self, XmlName name, dict earlier) except -1:
        """Enters the unfinished value, if it is an object or an array that fills the window."""
        cdef char character = self.source.data[self.at]
        if self._left() < self.window or character not in b"[{":
            return False
        cdef Container inner = Container()
        cdef bint is_member = earlier is not None, is_list = self.lists_roots and not self.entered
        inner.has_element = character == c"{" or not (is_member or is_list)
        inner.name = self.values.item if inner.has_element else name
        inner.earlier = {} if character == c"{" else None
        if is_member:
            self.values.note_member(name, earlier)
        if inner.has_element:
            element = self.values.tape.open(<PyObject*> name, self.values.line)
            element.kind = OBJECT if character == c"{" else ARRAY
        elif is_member:
            self.values.add_marker(ARRAY_MARKER, name)
        self.entered.append(inner)
        self.at += 1
        self._restore_copy()
        return True

    cdef yyjson_doc* _parse(self) except? NULL:
        """Parses the next value. Returns NULL if it may go on beyond the window."""
        cdef yyjson_read_err error
        # The zero that ends the number before may be here.
        self.copy.data[self.at] = self.source.data[self.at]
        cdef yyjson_doc* document = read_value(self.copy.data + self.at, self._left(), &error)
        cdef Py_ssize_t end = error.pos if document is NULL else document.dat_read
        cdef bint is_cut = document is NULL and error.code == YYJSON_READ_ERROR_UNEXPECTED_END
        if not self.is_last and (is_cut or end + MARGIN > self._left()):
            yyjson_doc_free(document)
            if self._left() > 2 * LONGEST:
                raise too_long(self.values.line)
            return NULL
        if document is NULL:
            self._fail((<bytes> error.msg).decode(), self.at + min(end, self._left()))
        return document

    cdef int _fail(self, str cause, Py_ssize_t place) except -1:
        cdef Py_ssize_t at
        for at in range(self.at, place):
            self.values.line += ends_line(self.source.data + at)
        before = self.source.data[max(0, place - EXCERPT) : place]
        after = self.source.data[place : min(place + EXCERPT, self.source.size)]
        raise JsonSyntaxError(cause, self.values.line, before, after)
