# Hashing the rows of text columns where they lie. Joining them in Polars takes far longer.

from cpython.unicode cimport PyUnicode_AsUTF8AndSize


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept nogil
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
    const char* (*get_last_error)(ArrowArrayStream*) noexcept nogil
    void (*release)(ArrowArrayStream*) noexcept nogil
    void* private_data


@cython.final
cdef class LabelledTexts:
    """A column of text that Polars has lent."""

    cdef ArrowArray array
    cdef bytes label

    def __cinit__(self, str label, texts):
        self.label = label.encode()
        capsule = texts.cast(pl.String).rechunk().__arrow_c_stream__()
        stream = <ArrowArrayStream*> PyCapsule_GetPointer(capsule, "arrow_array_stream")
        if stream.get_next(stream, &self.array) or self.array.length != len(texts):
            raise ValueError(f"Polars did not hand over the column {texts.name} whole")

    def __dealloc__(self):
        if self.array.release is not NULL:
            self.array.release(&self.array)

    cdef inline int write_to(self, Buffer out, Py_ssize_t row) except -1:
        cdef Py_ssize_t at = self.array.offset + row
        cdef const char* validity = <const char*> self.array.buffers[0]
        if validity is not NULL and not validity[at >> 3] & (1 << (at & 7)):
            return 0
        cdef View* view = <View*> self.array.buffers[1] + at
        cdef const char* start = <const char*> view + sizeof(int32_t)
        if view.size > LONGEST_INLINE:
            start = <const char*> self.array.buffers[2 + view.buffer] + view.offset
        out.write_bytes(self.label)
        out.write(Text(start, view.size))


def row_digests(labels, texts):
    cdef list columns = [LabelledTexts(*each) for each in zip(labels, texts, strict=True)]
    cdef TextColumn digests = TextColumn()
    cdef Buffer joined = new_buffer()
    cdef Py_ssize_t row
    cdef Text hexadecimal
    for row in range(<Py_ssize_t> texts.height):
        joined.size = 0
        for column in columns:
            (<LabelledTexts> column).write_to(joined, row)
        digest = xxh3_128_hexdigest(text_bytes(joined.text()))
        hexadecimal.start = PyUnicode_AsUTF8AndSize(digest, &hexadecimal.size)
        digests.put(row, hexadecimal)
    return digests.series("", texts.height)
