# Counting unmapped content by its path, without putting a path together for each element.

@cython.final
cdef class CountedPath:
    cdef str text
    cdef dict elements, attributes
    cdef CountedPath loose_text
    cdef int64_t first_line, count

    def __init__(self, str text):
        self.text, self.elements, self.attributes = text, {}, {}


@cython.final
cdef class Paths:
    cdef dict known
    cdef list counted
    cdef bint is_json

    def __init__(self, bint is_json):
        self.known, self.counted, self.is_json = {}, [], is_json

    cdef CountedPath named(self, str text):
        if text not in self.known:
            self.known[text] = CountedPath(text)
        return self.known[text]

    cdef inline CountedPath element(self, CountedPath parent, XmlName name):
        path = parent.elements.get(name)
        if path is None:
            step = name.local.decode()
            step = json_elements.member_name(step) if self.is_json else step
            path = parent.elements[name] = self.named(f"{parent.text}/{step}")
        return <CountedPath> path

    cdef inline CountedPath attribute(self, CountedPath parent, XmlName name):
        path = parent.attributes.get(name)
        if path is None:
            path = parent.attributes[name] = self.named(f"{parent.text}/@{name.local.decode()}")
        return <CountedPath> path

    cdef inline CountedPath text_in(self, CountedPath parent):
        if parent.loose_text is None:
            parent.loose_text = self.named(f"{parent.text}/text()")
        return parent.loose_text

    cdef inline int count(self, CountedPath path, int64_t line) except -1:
        if not path.count:
            path.first_line = line
            self.counted.append(path)
        path.count += 1

    cdef dict counts(self):
        cdef CountedPath path
        return {path.text: (optional(path.first_line), path.count) for path in self.counted}

    cdef int forget_counts(self) except -1:
        cdef CountedPath path
        for path in self.counted:
            path.count = 0
        self.counted = []
