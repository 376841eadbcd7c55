# Interned names of elements and attributes, and the namespaces in scope.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport strcmp

cdef enum:
    NAME_SLOT_BITS = 14
    NAME_SLOTS = 1 << NAME_SLOT_BITS

cdef uint64_t SCATTER = 0x9E3779B97F4A7C15ULL


@cython.final
cdef class XmlName:
    cdef bytes local, prefix, uri
    cdef str tag
    cdef bytes tag_start, end_tag
    cdef bint is_xml_space, is_xsi_nil
    cdef int kind_rank  # for inference: how surely its value is the kind of its record
    cdef bytes member  # in JSON, the name as the document has it
    cdef int64_t last_object  # in JSON, the number of the last object that had this member

    def __init__(self, bytes local, bytes prefix, bytes uri):
        self.local, self.prefix, self.uri = local, prefix, uri
        self.tag = (b"{%b}%b" % (uri, local) if uri else local).decode()
        written = b"%b:%b" % (prefix, local) if prefix else local
        self.tag_start, self.end_tag = b"<" + written, b"</%b>" % written
        self.is_xml_space = self.tag == f"{{{XML}}}space"
        self.is_xsi_nil = self.tag == f"{{{XSI}}}nil"

    cdef inline bint equals(self, const char* local, const char* prefix, const char* uri) noexcept:
        return not (
            strcmp(local, self.local) or strcmp(prefix, self.prefix) or strcmp(uri, self.uri)
        )


@cython.final
cdef class Names:
    """Keeps one object for each name, so that the tape and the plan can go by its address."""

    cdef dict known
    cdef PyObject* recent[NAME_SLOTS]
    cdef PyObject* recent_members[NAME_SLOTS]
    cdef int64_t objects  # how many JSON objects have been read

    def __init__(self):
        self.known = {}

    cdef inline XmlName member(self, Text member):
        cdef PyObject** slot = &self.recent_members[mixed(0, member) >> (64 - NAME_SLOT_BITS)]
        if slot[0] is NULL or not are_equal(member, bytes_text((<XmlName> slot[0]).member)):
            name = self._new_member(text_bytes(member))
            slot[0] = <PyObject*> name
        return <XmlName> slot[0]

    cdef XmlName _new_member(self, bytes member):
        cdef XmlName name = self.known.get(member)
        if name is None:
            local = json_elements.element_name(member.decode()).encode()
            name = self.known[member] = XmlName(local, b"", b"")
            name.member = member
        return name

    cdef XmlName get(self, const char* local, const char* prefix, const char* uri):
        cdef size_t slot = mixed(mixed(0, c_text(prefix)), c_text(local)) >> (64 - NAME_SLOT_BITS)
        cdef XmlName name
        if self.recent[slot] is not NULL:
            name = <XmlName> self.recent[slot]
            if name.equals(local, prefix, uri):
                return name
        key = (<bytes> local, <bytes> prefix, <bytes> uri)
        name = self.known.get(key)
        if name is None:
            name = self.known[key] = XmlName(*key)
        self.recent[slot] = <PyObject*> name
        return name


cdef inline uint64_t mixed(uint64_t seed, Text text) noexcept:
    """Returns a hash with well-mixed high bits, of a long string's two ends and length only."""
    cdef const char* string = text.start
    cdef size_t size = text.size, index
    cdef uint64_t start = 0, end = 0
    if size >= sizeof(start):
        memcpy(&start, string, sizeof(start))
        memcpy(&end, string + size - sizeof(end), sizeof(end))
    else:
        for index in range(size):
            start = start << 8 | <unsigned char> string[index]
    return (((seed + size) * SCATTER ^ start) * SCATTER ^ end) * SCATTER


@cython.final
cdef class ByName:
    """A dictionary of names that is quick for the two which were last asked for."""

    cdef dict entries
    cdef XmlName name, other_name
    cdef object value, other_value

    def __cinit__(self):
        self.entries = {}

    cdef inline object get(self, XmlName name):
        if name is self.name:
            return self.value
        if name is self.other_name:
            return self.other_value
        value = self.entries.get(name)
        if value is not None:
            self.other_name, self.other_value = self.name, self.value
            self.name, self.value = name, value
        return value


@cython.final
cdef class Scope:
    """The namespaces in scope at an element."""

    cdef dict bindings
    cdef bytes declarations, own_declarations
    cdef dict inner  # by what an element below declares
    cdef ByName attribute_starts

    def __init__(self, dict bindings, dict inherited):
        self.bindings, self.inner, self.attribute_starts = bindings, {}, ByName()
        written = {prefix: layout.declaration(prefix, uri) for prefix, uri in bindings.items()}
        own = [written[prefix] for prefix, uri in bindings.items() if inherited.get(prefix) != uri]
        self.declarations = "".join(sorted(written.values())).encode()
        self.own_declarations = "".join(own).encode()

    cdef bytes attribute_start(self, XmlName name):
        start = self.attribute_starts.get(name)
        if start is None:
            uri, written = split_tag(name.tag)
            if uri:
                bindings = {**self.bindings, "xml": XML}.items()
                prefixes = [prefix for prefix, bound in bindings if prefix and bound == uri]
                written = f"{prefixes[0]}:{written}"
            start = self.attribute_starts.entries[name] = f' {written}="'.encode()
        return <bytes> start
