# Putting values that yyjson has parsed on the tape, as the elements of `spec.json_elements`.

cdef char STRING = ord(json_elements.STRING), NUMBER = ord(json_elements.NUMBER)
cdef char BOOLEAN = ord(json_elements.BOOLEAN)
cdef char OBJECT = ord(json_elements.OBJECT), ARRAY = ord(json_elements.ARRAY)
cdef char NULL_MEMBER = ord(json_elements.NULL_MEMBER), NULL_ITEM = ord(json_elements.NULL_ITEM)
cdef bytes ARRAY_MARKER = b"<?%b " % json_elements.ARRAY_TARGET.encode()
cdef bytes REPEAT_MARKER = b"<?%b " % json_elements.REPEAT_TARGET.encode()

cdef enum:
    LONGEST_PLAIN_NUMBER = 40


cdef inline bint ends_line(const char* at) noexcept:
    return at[0] == c"\n" or (at[0] == c"\r" and at[1] != c"\n")


def count_lines(bytes text not None):
    cdef const char* end = <const char*> text + len(text)
    cdef const char* at
    cdef Py_ssize_t count = 0
    cdef char byte
    for byte in b"\n\r":
        at = <const char*> memchr(<const char*> text, byte, len(text))
        while at is not NULL:
            count += ends_line(at)
            at = <const char*> memchr(at + 1, byte, end - at - 1)
    return count


cdef inline bint has_byte(Text text, int byte) noexcept:
    return memchr(text.start, byte, text.size) is not NULL


cdef bint may_need_stand_ins(yyjson_val* string) noexcept:
    """Whether it may hold a character that XML cannot: a control, or one that starts with 0xEF."""
    cdef Text text = json_text(string)
    cdef char byte
    if json_subtype(string) != YYJSON_SUBTYPE_NOESC:
        for byte in text.start[: text.size]:
            if <unsigned char> byte < 32 and not is_space(byte):
                return True
    return has_byte(text, 0xEF)


cdef bint is_plain_number(Text text) noexcept:
    """Whether `json_elements.number_text` would leave the number as it is written."""
    cdef char byte
    for byte in text.start[: text.size]:
        if byte > c"9":
            return False
    return text.size <= LONGEST_PLAIN_NUMBER and not are_equal(text, c_text(b"-0"))


@cython.final
cdef class JsonValues:
    """Adds parsed values to a tape, and follows them through their text to count its lines."""

    cdef Tape tape
    cdef XmlName item
    cdef Buffer member_names, scratch
    cdef const char* at  # how far the text has been followed, or NULL within a single line
    cdef int64_t line

    def __cinit__(self, Tape tape):
        self.tape, self.item = tape, tape.names.member(bytes_text(json_elements.ITEM.encode()))
        self.member_names, self.scratch = new_buffer(), new_buffer()

    cdef int start(self, Text source) except -1:
        """Takes the text of the next value, which starts on the current line."""
        self.at = source.start if has_byte(source, c"\n") or has_byte(source, c"\r") else NULL

    cdef int end(self, Text source) except -1:
        while self.at is not NULL and self.at < source.start + source.size:
            self.line += ends_line(self.at)
            self.at += 1

    cdef inline void _follow(self, yyjson_val* value) noexcept:
        """Moves past the first token of the value, for which yyjson gives no position."""
        cdef const char* at = self.at
        cdef int type = json_type(value)
        if at is NULL:
            return
        while at[0] in b" \t\r\n,:]}":
            self.line += ends_line(at)
            at += 1
        if type == YYJSON_TYPE_STR and json_subtype(value) == YYJSON_SUBTYPE_NOESC:
            at += json_length(value) + 2
        elif type == YYJSON_TYPE_STR:
            at += 1
            while at[0] != c'"':
                at += 1 + (at[0] == c"\\")
            at += 1
        elif type == YYJSON_TYPE_RAW:
            at += json_length(value)
        else:
            at += 1 if type == YYJSON_TYPE_ARR or type == YYJSON_TYPE_OBJ else 4 + (at[0] == c"f")
        self.at = at

    cdef int add(self, XmlName name, yyjson_val* value, bint is_item) except -1:
        cdef int type = json_type(value)
        cdef Node* element
        self._follow(value)
        if type == YYJSON_TYPE_ARR and not is_item:
            self.add_marker(ARRAY_MARKER, name)
            return self.add_items(name, value)
        element = self.tape.open(<PyObject*> name, self.line)
        if type == YYJSON_TYPE_STR:
            element.kind = STRING
            self._add_string(element, value)
        elif type == YYJSON_TYPE_OBJ:
            element.kind = OBJECT
            self._add_members(value)
        elif type == YYJSON_TYPE_RAW:
            element.kind = NUMBER
            self._add_number(element, json_text(value))
        elif type == YYJSON_TYPE_ARR:
            element.kind = ARRAY
            self.add_items(self.item, value)
        elif type == YYJSON_TYPE_BOOL:
            element.kind = BOOLEAN
            self.tape.extend(&element.text, Text(b"true", 4) if json_bool(value) else Text(b"false", 5))
        else:
            element.kind = NULL_ITEM if is_item else NULL_MEMBER
        self.tape.close()

    cdef int add_roots(self, yyjson_val* array) except -1:
        self._follow(array)
        self.add_items(self.item, array)

    cdef int add_items(self, XmlName name, yyjson_val* array) except -1:
        cdef yyjson_val* item = json_first(array)
        for _ in range(json_length(array)):
            self.add(name, item, True)
            item = json_next(item)

    cdef int add_marker(self, bytes start, XmlName name) except -1:
        self.scratch.size = 0
        self.scratch.write_bytes(start)
        self.scratch.write_bytes(name.local)
        self.scratch.write_bytes(b"?>")
        self.tape.add_aside(<PyObject*> name, self.scratch.text(), self.line)

    cdef inline int _add_string(self, Node* element, yyjson_val* value) except -1:
        if not may_need_stand_ins(value):
            return self.tape.extend(&element.text, json_text(value))
        cdef bytes text = json_elements.escape_text(decoded(json_text(value))).encode()
        self.tape.extend(&element.text, bytes_text(text))

    cdef inline int _add_number(self, Node* element, Text written) except -1:
        if is_plain_number(written):
            return self.tape.extend(&element.text, written)
        cdef bytes text = json_elements.number_text(decoded(written), self.line).encode()
        self.tape.extend(&element.text, bytes_text(text))

    cdef int _add_members(self, yyjson_val* members) except -1:
        cdef Py_ssize_t first = self.member_names.size // sizeof(PyObject*), index
        cdef dict earlier = {} if self._push_names(members) else None
        cdef yyjson_val* key = json_first(members)
        for index in range(first, first + <Py_ssize_t> json_length(members)):
            name = <XmlName> (<PyObject**> self.member_names.data)[index]
            self._follow(key)
            if earlier is None:
                self.add(name, key + 1, False)
            else:
                self.add_unless_repeated(name, key + 1, earlier)
            key = json_next(key + 1)
        self.member_names.size = first * sizeof(PyObject*)

    cdef bint _push_names(self, yyjson_val* members) except -1:
        """Looks up the names of an object's members. Returns whether any of them repeats."""
        cdef yyjson_val* key = json_first(members)
        cdef Names names = self.tape.names
        cdef bint repeats = False
        names.objects += 1
        for _ in range(json_length(members)):
            name = names.member(json_text(key))
            repeats |= name.last_object == names.objects
            name.last_object = names.objects
            (<PyObject**> self.member_names.extend(sizeof(PyObject*)))[0] = <PyObject*> name
            key = json_next(key + 1)
        return repeats

    cdef int add_unless_repeated(self, XmlName name, yyjson_val* value, dict earlier) except -1:
        """Adds a member, unless the object had it with the same value. `earlier` keeps track."""
        cdef Tape tape = self.tape
        before = tape.length, tape.characters.size, tape.last_closed
        self.note_member(name, earlier)
        cdef Py_ssize_t first = tape.length
        self.add(name, value, False)
        digest = self._digest_from(first)
        if digest in earlier:
            tape.length, tape.characters.size, tape.last_closed = before
        earlier[digest] = None

    cdef int note_member(self, XmlName name, dict earlier) except -1:
        if name in earlier:
            self.add_marker(REPEAT_MARKER, name)
        earlier[name] = None

    cdef bytes _digest_from(self, Py_ssize_t first):
        cdef Node* node
        cdef Py_ssize_t index
        cdef int64_t[4] shape
        self.scratch.size = 0
        for index in range(first, self.tape.length):
            node = self.tape.nodes + index
            shape = [<uintptr_t> node.name, node.kind, node.size, node.text.size]
            self.scratch.write(Text(<const char*> shape, sizeof(shape)))
            self.scratch.write(node.text)
        return xxh3_128_digest(self.scratch.data[: self.scratch.size])
