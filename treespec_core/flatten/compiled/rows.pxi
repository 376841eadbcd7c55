# Buffers for the rows being built and for finished tables.

cdef struct Cell:
    Py_ssize_t column
    Py_ssize_t start
    Py_ssize_t size
    int64_t line


cdef inline object optional(int64_t number):
    return None if number == NO_NUMBER else number


cdef bytes digest_mark(str kind, Text text, Column column):
    return layout.mark(kind, layout.digest(decoded(text)) + column.name).encode()


@cython.final
@cython.no_gc
cdef class OpenRow:
    cdef int64_t id, parent_id, line, slot
    cdef bytes scope
    cdef Buffer layout, unwritten
    cdef Buffer cells, texts
    cdef Buffer filled, found  # a bit for each column
    cdef Buffer opened  # a bit for each link
    cdef Py_ssize_t runs, last_run_link, last_run_end

    def __cinit__(self):
        self.layout, self.unwritten = new_buffer(), new_buffer()
        self.cells, self.texts = new_buffer(), new_buffer()
        self.filled, self.found, self.opened = new_buffer(), new_buffer(), new_buffer()

    cdef void clear(self) noexcept:
        self.id = self.parent_id = self.line = self.slot = self.last_run_end = NO_NUMBER
        self.layout.size = self.unwritten.size = self.cells.size = self.texts.size = 0
        self.filled.size = self.found.size = self.opened.size = self.runs = 0

    cdef inline bint has(self, Column column) noexcept:
        return self.filled.has_bit(column.index)

    cdef inline tuple empty_among(self, tuple columns):
        for column in columns:
            if self.has(<Column> column):
                return tuple([each for each in columns if not self.has(<Column> each)])
        return columns

    cdef inline int put(self, Column column, Text value, int64_t line) except -1:
        (<Cell*> self.cells.extend(sizeof(Cell)))[0] = Cell(
            column.index, self.texts.size, value.size, line if column.keeps_line else NO_NUMBER
        )
        self.texts.write(value)
        self.filled.set_bit(column.index)

    cdef inline bint fill(self, Column column, Text value, int64_t line, bint is_overlap) except -1:
        """Fills a cell. Returns whether its mark replaces the text in the layout."""
        self.put(column, value, line)
        if is_overlap and not column.is_probe:
            self.unwritten.write_bytes(digest_mark(layout.OVERLAP, value, column))
        return not (is_overlap or column.is_probe)

    cdef int fill_dropped(self, tuple columns, Node* node, int64_t line) except -1:
        """Gives a dropped value to the columns that drop it, for their rules. It has no mark."""
        for column in self.empty_among(columns or ()):
            if (<Column> column).redaction == DROP:
                self.put(column, c_text(node.text.start), line)

    cdef int fill_default(self, Column column, int64_t line) except -1:
        self.put(column, bytes_text(column.default), line)
        self.unwritten.write_bytes(column.default_mark)

    cdef Py_ssize_t place_child(self, Opening opening) except -1:
        """Returns the slot of the next child row, and starts a new run if one is needed."""
        if self.last_run_link != opening.index or self.last_run_end != self.layout.size:
            self.layout.write_bytes(opening.run_mark(self.runs))
            self.last_run_link, self.last_run_end = opening.index, self.layout.size
            self.runs += 1
        return self.runs - 1


cdef int write_slotted(
    Buffer out, Text text, bint is_preserved, Column owner, Escaping escaping
) except -1:
    """Writes the text as markup, with a mark in place of the part that went into a cell."""
    if owner is None:
        return out.write_escaped(text, escaping)
    cdef Text value = owner.value_of(text, is_preserved)
    cdef Py_ssize_t before = value.start - text.start
    if before:
        out.write_escaped(Text(text.start, before), escaping)
    out.write_bytes(<bytes> owner.marks[<Py_ssize_t> escaping])
    if before + value.size < text.size:
        out.write_escaped(Text(value.start + value.size, text.size - before - value.size), escaping)


@cython.final
cdef class TableRows:
    cdef Py_ssize_t length
    cdef NumberColumn link, id, parent_id, line, slot
    cdef TextColumn file, scope, layout
    cdef list texts, lines  # by the column's index; None until it has a value

    def __init__(self):
        self.link, self.slot = NumberColumn(pl.Int32), NumberColumn(pl.Int32)
        self.id, self.parent_id, self.line = [NumberColumn(pl.Int64) for _ in range(3)]
        self.file, self.scope, self.layout = TextColumn(), TextColumn(), TextColumn()
        self.texts, self.lines = [], []

    cdef int add(self, OpenRow row, Opening opening, bytes file) except -1:
        cdef Py_ssize_t index = self.length
        self.link.put(index, opening.index)
        self.id.put(index, row.id)
        self.parent_id.put(index, row.parent_id)
        self.file.put(index, bytes_text(file))
        self.line.put(index, row.line)
        self.slot.put(index, row.slot)
        self.scope.put(index, bytes_text(row.scope))
        self.layout.put(index, row.layout.text())
        cdef Cell* cell = <Cell*> row.cells.data
        for _ in range(row.cells.size // sizeof(Cell)):
            if cell.column >= len(self.texts) or self.texts[cell.column] is None:
                self._start_column(cell.column)
            (<TextColumn> self.texts[cell.column]).put(
                index, Text(row.texts.data + cell.start, cell.size)
            )
            (<NumberColumn> self.lines[cell.column]).put(index, cell.line)
            cell += 1
        self.length += 1

    cdef int _start_column(self, Py_ssize_t index) except -1:
        missing = [None] * (index + 1 - len(self.texts))
        self.texts += missing
        self.lines += missing
        self.texts[index], self.lines[index] = TextColumn(), NumberColumn(pl.Int64)

    cdef object frame(self, table):
        cdef ArrowColumn values
        bookkeeping = (
            *(self.link, self.id, self.parent_id, self.file, self.line),
            *(self.slot, self.scope, self.layout),
        )
        named = dict(zip(RAW_SCHEMA, bookkeeping, strict=True))
        for column, texts, lines in zip(table.columns, self.texts, self.lines):
            if texts is not None:
                named[column.name] = texts
                if column.keeps_line:
                    named[CELL_LINE + column.name] = lines
        return pl.DataFrame([values.series(name, self.length) for name, values in named.items()])


@cython.final
cdef class RowBuffer:
    cdef dict tables
    cdef list spare_rows

    def __init__(self):
        self.tables, self.spare_rows = {}, []

    cdef OpenRow new_row(self):
        cdef OpenRow row = self.spare_rows.pop() if self.spare_rows else OpenRow()
        row.clear()
        return row

    cdef int add(self, OpenRow row, Opening opening, bytes file) except -1:
        """Stores a finished row. The caller must not use it again, since it is recycled."""
        row.layout.write(row.unwritten.text())
        if max(row.layout.size, row.texts.size) > INT32_MAX:
            cause = "one row holds over 2 GB; map what repeats in it as a child"
            raise SourceError(cause, optional(row.line))
        rows = self.tables.get(opening.table)
        if rows is None:
            rows = self.tables[opening.table] = TableRows()
        (<TableRows> rows).add(row, opening, file)
        self.spare_rows.append(row)

    cdef dict drain(self):
        tables, self.tables, self.spare_rows = self.tables, {}, []
        return {each.table.name: (<TableRows> rows).frame(each) for each, rows in tables.items()}
