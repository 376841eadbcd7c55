# Columns in Arrow's memory format, handed to Polars through Arrow's C data interface.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport INT32_MAX, INT64_MIN
from libc.stdlib cimport calloc

cdef int64_t NO_NUMBER = INT64_MIN

cdef enum:
    NULLABLE = 2
    LONGEST_INLINE = 12
    SIZES_REMEMBERED = 256
    ROWS_ZEROED_AHEAD = 64


cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept nogil
    void* private_data


cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept nogil
    void* private_data


cdef struct View:
    # A text of up to LONGEST_INLINE bytes takes the place of the last three members.
    int32_t size
    char[4] prefix
    int32_t buffer
    int32_t offset


cdef class ArrowColumn:
    """A column that is filled in row order. A row that is skipped is null."""

    cdef const char* format
    cdef Py_ssize_t width, length, filled
    cdef Py_ssize_t room  # how many rows are zeroed and ready
    cdef char* bits
    cdef char* places
    cdef Buffer validity, values

    def __cinit__(self):
        self.validity, self.values = new_buffer(), new_buffer()

    @cython.final
    cdef inline char* _place(self, Py_ssize_t row) except NULL:
        if row >= self.room:
            self._make_room(row + 1 + min(row, ROWS_ZEROED_AHEAD))
        self.bits[row >> 3] |= 1 << (row & 7)
        self.filled += 1
        return self.places + row * self.width

    @cython.final
    cdef int _make_room(self, Py_ssize_t rows) except -1:
        self.validity.pad_to((rows + 7) // 8)
        self.values.pad_to(rows * self.width)
        self.room, self.bits, self.places = rows, self.validity.data, self.values.data

    cdef list _buffers(self):
        return [self.validity, self.values]

    cdef object series(self, str name, Py_ssize_t length):
        """Returns the column as a Series, which takes over its memory."""
        self.length = length
        self._make_room(max(length, 1))
        self.room = 0
        return pl.Series(self).alias(name)

    def __arrow_c_array__(self, requested_schema=None):
        cdef list buffers = self._buffers()
        cdef ArrowSchema* schema = <ArrowSchema*> zeroed(sizeof(ArrowSchema))
        schema_capsule = PyCapsule_New(schema, "arrow_schema", drop_schema)
        schema.format, schema.name, schema.flags = self.format, "", NULLABLE
        schema.release = release_schema

        cdef ArrowArray* array = <ArrowArray*> zeroed(sizeof(ArrowArray))
        array_capsule = PyCapsule_New(array, "arrow_array", drop_array)
        array.length, array.null_count = self.length, self.length - self.filled
        array.buffers = <void**> zeroed(len(buffers) * sizeof(void*))
        array.n_buffers, array.release = len(buffers), release_array
        for index in range(len(buffers)):
            array.buffers[index] = (<Buffer> buffers[index]).give_away()
        return schema_capsule, array_capsule


@cython.final
cdef class NumberColumn(ArrowColumn):
    def __init__(self, dtype):
        self.format, self.width = (b"i", 4) if dtype == pl.Int32 else (b"l", 8)

    cdef inline int put(self, Py_ssize_t row, int64_t number) except -1:
        if number == NO_NUMBER:
            return 0
        if self.width == 4:
            (<int32_t*> self._place(row))[0] = <int32_t> number
        else:
            (<int64_t*> self._place(row))[0] = number


@cython.final
cdef class TextColumn(ArrowColumn):
    """A column of string views. A long text equal to the last of its size shares its bytes."""

    cdef list full
    cdef Buffer texts
    cdef View recent[SIZES_REMEMBERED]

    def __init__(self):
        self.format, self.width = b"vu", sizeof(View)
        self.full, self.texts = [], new_buffer()

    cdef int put(self, Py_ssize_t row, Text text) except -1:
        cdef char* place = self._place(row)
        if text.size <= LONGEST_INLINE:
            (<View*> place).size = <int32_t> text.size
            copy_text(place + sizeof(int32_t), text)
            return 0
        cdef View* last = &self.recent[text.size % SIZES_REMEMBERED]
        if not are_equal(text, Text(self.texts.text().start + last.offset, last.size)):
            self._store(text, last)
        (<View*> place)[0] = last[0]

    cdef int _store(self, Text text, View* view) except -1:
        if self.texts.size + text.size > INT32_MAX:
            self.full.append(self.texts)
            self.texts = new_buffer()
            memset(self.recent, 0, sizeof(self.recent))
        view.size, view.offset = <int32_t> text.size, <int32_t> self.texts.size
        view.buffer = <int32_t> len(self.full)
        memcpy(view.prefix, text.start, sizeof(view.prefix))
        self.texts.write(text)

    cdef list _buffers(self):
        cdef list texts = [*self.full, self.texts] if self.texts.size else []
        cdef Buffer each, sizes = new_buffer()
        sizes.extend(0)
        for each in texts:
            (<int64_t*> sizes.extend(sizeof(int64_t)))[0] = each.size
        return [self.validity, self.values, *texts, sizes]


cdef void* zeroed(size_t size) except NULL:
    cdef void* memory = calloc(1, size)
    if memory is NULL:
        raise MemoryError
    return memory


cdef void release_schema(ArrowSchema* schema) noexcept nogil:
    schema.release = NULL


cdef void release_array(ArrowArray* array) noexcept nogil:
    for index in range(array.n_buffers):
        free(array.buffers[index])
    free(array.buffers)
    array.release = NULL


cdef void drop_schema(object capsule) noexcept:
    free(PyCapsule_GetPointer(capsule, "arrow_schema"))


cdef void drop_array(object capsule) noexcept:
    cdef ArrowArray* array = <ArrowArray*> PyCapsule_GetPointer(capsule, "arrow_array")
    if array.release is not NULL:
        array.release(array)
    free(array)
