# Pieces of UTF-8, and memory to collect them in.

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from libc.stdlib cimport free, realloc
from libc.string cimport memchr, memcmp, memcpy, memset, strlen


cdef struct Text:
    # A borrowed slice, valid for as long as the memory that it points into.
    const char* start
    Py_ssize_t size


cdef Text NO_TEXT = Text(b"", 0)
cdef bytes BLANK = layout.BLANK.encode()


cdef inline Text c_text(const char* string) noexcept:
    return Text(string, strlen(string))


cdef inline Text bytes_text(bytes data) noexcept:
    return Text(PyBytes_AS_STRING(data), PyBytes_GET_SIZE(data))


cdef inline bytes text_bytes(Text text):
    return text.start[: text.size]


cdef inline const char* or_empty(const char* string) noexcept:
    return string if string is not NULL else NO_TEXT.start


cdef inline str decoded(Text text):
    return text.start[: text.size].decode()


cdef inline bint are_equal(Text one, Text other) noexcept:
    if one.size != other.size:
        return False
    if 8 <= one.size <= 16:
        return have_equal_ends(one, other, 8)
    if 4 <= one.size < 8:
        return have_equal_ends(one, other, 4)
    return memcmp(one.start, other.start, one.size) == 0


cdef inline bint have_equal_ends(Text one, Text other, Py_ssize_t size) noexcept:
    """Compares two overlapping blocks of a fixed size, which takes no call."""
    cdef Py_ssize_t last = one.size - size
    return not (
        memcmp(one.start, other.start, size) or memcmp(one.start + last, other.start + last, size)
    )


cdef bint has_text(Text text, Text part) noexcept:
    """Is quick if the part's first byte is rare."""
    cdef const char* at = text.start
    cdef const char* end = text.start + text.size
    while end - at >= part.size:
        at = <const char*> memchr(at, <unsigned char> part.start[0], end - at - part.size + 1)
        if at is NULL or memcmp(at, part.start, part.size) == 0:
            return at is not NULL
        at += 1
    return False


cdef inline void copy_text(char* to, Text text) noexcept:
    """Copies a short text as two overlapping blocks of a fixed size, which take no call."""
    if text.size > 32:
        memcpy(to, text.start, text.size)
    elif text.size >= 16:
        copy_ends(to, text, 16)
    elif text.size >= 8:
        copy_ends(to, text, 8)
    elif text.size >= 4:
        copy_ends(to, text, 4)
    elif text.size:
        to[text.size // 2] = text.start[text.size // 2]
        copy_ends(to, text, 1)


cdef inline void copy_ends(char* to, Text text, Py_ssize_t size) noexcept:
    memcpy(to, text.start, size)
    memcpy(to + text.size - size, text.start + text.size - size, size)


cdef inline bint is_space(char character) noexcept:
    return character in b" \t\r\n"


cdef inline Text trimmed(Text text) noexcept:
    """Strips whitespace. A blank text gives an empty one that starts at its end."""
    while text.size and is_space(text.start[0]):
        text.start += 1
        text.size -= 1
    while text.size and is_space(text.start[text.size - 1]):
        text.size -= 1
    return text


cdef inline Py_ssize_t indentation_in(Text text) noexcept:
    """Returns a count of leading bytes that are indentation, found quickly as there are many."""
    cdef Py_ssize_t size = text.size > 0 and text.start[0] == c"\n"
    while size + 4 <= text.size and memcmp(text.start + size, b"    ", 4) == 0:
        size += 4
    return size


cdef inline bint is_blank(Text text) noexcept:
    cdef Py_ssize_t index
    for index in range(indentation_in(text), text.size):
        if not is_space(text.start[index]):
            return False
    return True


cdef enum Escaping:
    AS_MARKUP
    AS_TEXT
    AS_ATTRIBUTE


cdef list escapes_of(escape):
    """Returns for each byte its escaped form, or None if it needs none."""
    characters = [chr(code) for code in range(256)]
    return [None if escape(each) == each else escape(each).encode() for each in characters]


cdef list ESCAPES = [
    escapes_of(escape) for escape in (str, layout.escape_text, layout.escape_attribute)
]
cdef char[3][256] IS_ESCAPED
IS_ESCAPED = [[escape is not None for escape in escapes] for escapes in ESCAPES]


@cython.final
@cython.freelist(64)
cdef class Buffer:
    cdef char* data
    cdef Py_ssize_t size, capacity

    def __dealloc__(self):
        free(self.data)

    cdef inline char* extend(self, Py_ssize_t size) except NULL:
        """Appends `size` bytes for the caller to fill, and returns their address."""
        if self.size + size >= self.capacity:
            self.grow(max(2 * self.capacity, self.size + size + 1, 256))
        self.size += size
        return self.data + self.size - size

    cdef int grow(self, Py_ssize_t capacity) except -1:
        cdef char* data = <char*> realloc(self.data, capacity)
        if data is NULL:
            raise MemoryError
        self.data, self.capacity = data, capacity

    cdef inline int pad_to(self, Py_ssize_t size) except -1:
        cdef Py_ssize_t missing = size - self.size
        if missing > 0:
            memset(self.extend(missing), 0, missing)

    cdef inline int write(self, Text text) except -1:
        copy_text(self.extend(text.size), text)

    cdef inline int write_bytes(self, bytes data) except -1:
        self.write(bytes_text(data))

    cdef inline int write_character(self, char character) except -1:
        self.extend(1)[0] = character

    cdef inline int write_escaped(self, Text text, Escaping escaping) except -1:
        if text.size:
            self._write_escaped(text, escaping)

    cdef int _write_escaped(self, Text text, Escaping escaping) except -1:
        cdef const char* is_escaped = IS_ESCAPED[<int> escaping]
        cdef Py_ssize_t written = 0, index
        cdef unsigned char byte
        for index in range(0 if escaping == AS_ATTRIBUTE else indentation_in(text), text.size):
            byte = text.start[index]
            if is_escaped[byte]:
                self.write(Text(text.start + written, index - written))
                self.write_bytes(ESCAPES[<Py_ssize_t> escaping][byte])
                written = index + 1
        self.write(Text(text.start + written, text.size - written))

    cdef inline Text text(self) noexcept:
        return Text(self.data, self.size) if self.size else NO_TEXT

    cdef inline bint has_bit(self, Py_ssize_t index) noexcept:
        return index >> 3 < self.size and self.data[index >> 3] & (1 << (index & 7))

    cdef inline int set_bit(self, Py_ssize_t index) except -1:
        self.pad_to((index >> 3) + 1)
        self.data[index >> 3] |= 1 << (index & 7)

    cdef void* give_away(self) noexcept:
        """Empties the buffer and returns its memory, which the caller must free."""
        cdef void* data = self.data
        self.data, self.size, self.capacity = NULL, 0, 0
        return data


cdef inline Buffer new_buffer():
    return Buffer.__new__(Buffer)
