# The inner loops of `inference.record_samples`.

cdef class RankFilter:
    """Spares a sampler the identifiers that cannot enter its sample. A subclass has `note`."""

    cdef public uint64_t highest
    cdef object file
    cdef dict times_met  # in that file, by hash
    cdef public Py_ssize_t most_in_one_file

    cdef bint passes(self, Text value, file) except -1:
        digest = xxh3_64_intdigest(text_bytes(value))
        if <uint64_t> digest > self.highest and not may_be_first_number(value):
            return False
        if file is not self.file:
            self.file, self.times_met = file, {}
        cdef Py_ssize_t times = self.times_met.get(digest, 0)
        if times < self.most_in_one_file:
            self.times_met[digest] = times + 1
        return times < self.most_in_one_file


cdef bint may_be_first_number(Text text) noexcept:
    cdef Py_ssize_t index
    if not text.size or text.start[text.size - 1] != c"1":
        return False
    for index in range(text.size - 1):
        if c"1" <= text.start[index] <= c"9":
            return False
    return True


def nearest_values(
    TapeNode record not None, str left_out not None, key_below, int most, int most_elements
):
    """Returns the hashes of about `most` values in and below an element, the nearest first.

    Each is under the key of its path. `key_below` gives that from the key of the path above and
    a tag, or an @ and an attribute's tag. It gives -1 for what is to be left out.
    """
    cdef bytes encoded = left_out.encode()
    cdef Text skipped = bytes_text(encoded)
    cdef dict cells = {}
    cdef list queue = [(0, 0)]
    cdef Node* element
    cdef Node* below
    for key, offset in queue:
        element = record.node() + <Py_ssize_t> offset
        add_hash(cells, key, element.text, skipped)
        below = first_attribute(element)
        while below is not NULL:
            add_hash(cells, key_below(key, "@" + name_of(below).tag), below.text, skipped)
            below = next_attribute(element, below)
        if len(cells) >= most:
            break
        below, room = first_child(element), most_elements - len(queue)
        while below is not NULL and room:
            if below.type == ELEMENT:
                room -= 1
                if (its_key := key_below(key, name_of(below).tag)) >= 0:
                    queue.append((its_key, below - record.node()))
            below = next_sibling(below)
    return cells


cdef inline int add_hash(dict cells, key, Text text, Text skipped) except -1:
    text = trimmed(text)
    if text.size and not are_equal(text, skipped) and key >= 0 and key not in cells:
        cells[key] = xxh3_64_intdigest(text_bytes(text))
