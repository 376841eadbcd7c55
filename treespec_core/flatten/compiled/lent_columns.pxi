# Reading columns where Polars holds them, for work that its expressions do slowly.

from cpython.unicode cimport PyUnicode_AsUTF8AndSize


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept nogil
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
    const char* (*get_last_error)(ArrowArrayStream*) noexcept nogil
    void (*release)(ArrowArrayStream*) noexcept nogil
    void* private_data


@cython.final
cdef class LentColumn:
    cdef ArrowArray array
    cdef View* views  # NULL unless it is text

    def __cinit__(self, column):
        capsule = column.rechunk().__arrow_c_stream__()
        stream = <ArrowArrayStream*> PyCapsule_GetPointer(capsule, "arrow_array_stream")
        if stream.get_next(stream, &self.array) or self.array.length != len(column):
            raise ValueError(f"Polars did not hand over the column {column.name} whole")
        if self.array.length and column.dtype == pl.String:
            self.views = <View*> self.array.buffers[1] + self.array.offset

    def __dealloc__(self):
        if self.array.release is not NULL:
            self.array.release(&self.array)

    cdef inline bint has(self, Py_ssize_t row) noexcept:
        if not self.array.null_count or self.array.null_count == self.array.length:
            return not self.array.null_count
        cdef Py_ssize_t at = self.array.offset + row
        cdef const char* validity = <const char*> self.array.buffers[0]
        return validity is NULL or validity[at >> 3] & (1 << (at & 7))

    cdef inline Text text(self, Py_ssize_t row) noexcept:
        cdef View* view = self.views + row
        cdef const char* start = <const char*> view + sizeof(int32_t)
        if view.size > LONGEST_INLINE:
            start = <const char*> self.array.buffers[2 + view.buffer] + view.offset
        return Text(start, view.size)


def count_filled(cells, list lengths):
    cdef LentColumn lent = LentColumn(cells)
    cdef Py_ssize_t start = 0, length, row, count
    cdef list counts = []
    for length in lengths:
        if not 0 <= length <= lent.array.length - start:
            raise IndexError(length)
        count = 0
        for row in range(start, start + length):
            count += lent.has(row) and (lent.views is NULL or lent.views[row].size > 0)
        counts.append(count)
        start += length
    return counts


def may_contain(texts, str part):
    cdef LentColumn lent = LentColumn(texts)
    cdef ArrowArray* array = &lent.array
    cdef bytes wanted = part.encode()
    cdef Py_ssize_t index
    if lent.views is NULL:
        return False
    cdef const int64_t* sizes = <const int64_t*> array.buffers[array.n_buffers - 1]
    for index in range(2, array.n_buffers - 1):
        if has_text(Text(<const char*> array.buffers[index], sizes[index - 2]), bytes_text(wanted)):
            return True
    return has_text(Text(<const char*> lent.views, array.length * sizeof(View)), bytes_text(wanted))


def row_digests(labels, texts):
    cdef list columns = [LentColumn(each.cast(pl.String)) for each in texts]
    cdef list starts = [label.encode() for label, _ in zip(labels, columns, strict=True)]
    cdef TextColumn digests = TextColumn()
    cdef Buffer joined = new_buffer()
    cdef Py_ssize_t row, index
    cdef Text hexadecimal
    for row in range(<Py_ssize_t> texts.height):
        joined.size = 0
        for index in range(len(columns)):
            if (<LentColumn> columns[index]).has(row):
                joined.write_bytes(<bytes> starts[index])
                joined.write((<LentColumn> columns[index]).text(row))
        digest = xxh3_128_hexdigest(text_bytes(joined.text()))
        hexadecimal.start = PyUnicode_AsUTF8AndSize(digest, &hexadecimal.size)
        digests.put(row, hexadecimal)
    return digests.series("", texts.height)
