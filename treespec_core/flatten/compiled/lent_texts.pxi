# Reading columns of text where Polars holds them, for work that its expressions do slowly.

from cpython.unicode cimport PyUnicode_AsUTF8AndSize


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept nogil
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
    const char* (*get_last_error)(ArrowArrayStream*) noexcept nogil
    void (*release)(ArrowArrayStream*) noexcept nogil
    void* private_data


@cython.final
cdef class LentTexts:
    cdef ArrowArray array

    def __cinit__(self, texts):
        capsule = texts.cast(pl.String).rechunk().__arrow_c_stream__()
        stream = <ArrowArrayStream*> PyCapsule_GetPointer(capsule, "arrow_array_stream")
        if stream.get_next(stream, &self.array) or self.array.length != len(texts):
            raise ValueError(f"Polars did not hand over the column {texts.name} whole")

    def __dealloc__(self):
        if self.array.release is not NULL:
            self.array.release(&self.array)

    cdef inline int write_to(self, Buffer out, bytes label, Py_ssize_t row) except -1:
        cdef Py_ssize_t at = self.array.offset + row
        cdef const char* validity = <const char*> self.array.buffers[0]
        if validity is not NULL and not validity[at >> 3] & (1 << (at & 7)):
            return 0
        cdef View* view = <View*> self.array.buffers[1] + at
        cdef const char* start = <const char*> view + sizeof(int32_t)
        if view.size > LONGEST_INLINE:
            start = <const char*> self.array.buffers[2 + view.buffer] + view.offset
        out.write_bytes(label)
        out.write(Text(start, view.size))


def may_contain(texts, str part):
    cdef LentTexts lent = LentTexts(texts)
    cdef ArrowArray* array = &lent.array
    cdef bytes wanted = part.encode()
    cdef Py_ssize_t index
    if not array.length:
        return False
    cdef const int64_t* sizes = <const int64_t*> array.buffers[array.n_buffers - 1]
    for index in range(2, array.n_buffers - 1):
        if has_text(Text(<const char*> array.buffers[index], sizes[index - 2]), bytes_text(wanted)):
            return True
    cdef const char* views = <const char*> (<View*> array.buffers[1] + array.offset)
    return has_text(Text(views, array.length * sizeof(View)), bytes_text(wanted))


def row_digests(labels, texts):
    cdef list columns = [LentTexts(each) for each in texts]
    cdef list starts = [label.encode() for label, _ in zip(labels, columns, strict=True)]
    cdef TextColumn digests = TextColumn()
    cdef Buffer joined = new_buffer()
    cdef Py_ssize_t row, index
    cdef Text hexadecimal
    for row in range(<Py_ssize_t> texts.height):
        joined.size = 0
        for index in range(len(columns)):
            (<LentTexts> columns[index]).write_to(joined, <bytes> starts[index], row)
        digest = xxh3_128_hexdigest(text_bytes(joined.text()))
        hexadecimal.start = PyUnicode_AsUTF8AndSize(digest, &hexadecimal.size)
        digests.put(row, hexadecimal)
    return digests.series("", texts.height)
