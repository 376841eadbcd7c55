# Filling the tape from libxml2's events, with no tree in between.

cdef enum:
    ADDRESS_SLOT_BITS = 10
    OPTIONS = (
        XML_PARSE_NOENT | XML_PARSE_DTDLOAD | XML_PARSE_DTDATTR | XML_PARSE_NONET | XML_PARSE_HUGE
    )


cdef struct NameAt:
    const char* local
    const char* prefix
    const char* uri
    PyObject* name


cdef struct XmlAttribute:
    const char* local
    const char* prefix
    const char* uri
    const char* start
    const char* end


@cython.final
cdef class XmlParser:
    """Parses one document onto a tape. `dtd` answers every request for an external DTD."""

    cdef Tape tape
    cdef xmlParserCtxt* context
    cdef bytes dtd
    cdef object error
    cdef int64_t lines_before
    # How many bytes of UTF-8 and lines the document has taken, once its root has ended.
    cdef readonly int64_t size, last_line
    # A parser keeps one copy of each name, so within a document the address tells them apart.
    cdef NameAt recent[1 << ADDRESS_SLOT_BITS]

    def __cinit__(self, Tape tape not None, bytes dtd not None, int64_t first_line):
        self.tape, self.dtd, self.lines_before = tape, dtd, first_line - 1
        tape.clear()
        self.context = xmlCreatePushParser(NULL, NULL, NULL, 0, NULL)
        if self.context is NULL:
            raise MemoryError
        self.context._private = <void*> self
        xmlUseOptions(self.context, OPTIONS)
        set_handlers(
            self.context.sax, <void*> on_start, <void*> on_end, <void*> on_text, <void*> on_comment,
            <void*> on_instruction, <void*> on_entity, <void*> on_dtd, <void*> on_error,
        )

    def __dealloc__(self):
        if self.context is not NULL:
            xmlFreeDoc(self.context.myDoc)
            xmlFreeParser(self.context)

    def feed(self, bytes chunk not None, bint is_last):
        """Parses more bytes. Raises lxml's XMLSyntaxError for the first that are wrong."""
        cdef int code = xmlParseChunk(self.context, chunk, <int> len(chunk), is_last)
        error, self.error = self.error, None
        if error is not None:
            raise error
        if not self.context.wellFormed:
            raise etree.XMLSyntaxError(f"error {code} of libxml2", code, self.line(), 0)
        if is_last:
            self.note_end()

    cdef inline int64_t line(self) noexcept:
        """Returns the line in the document itself, also while an entity is being expanded."""
        return self.lines_before + self.context.inputTab[0].line

    cdef inline PyObject* name(
        self, const char* local, const char* prefix, const char* uri
    ) except NULL:
        cdef uint64_t key = <uintptr_t> local + 31 * <uintptr_t> prefix
        cdef NameAt* slot = &self.recent[key * SCATTER >> (64 - ADDRESS_SLOT_BITS)]
        if slot.local != local or slot.prefix != prefix or slot.uri != uri:
            name = self.tape.names.get(local, or_empty(prefix), or_empty(uri))
            slot[0] = NameAt(local, prefix, uri, <PyObject*> name)
        return slot.name

    cdef int add_declarations(self, const char** parts, int count) except -1:
        cdef Node* node = self.tape.add(DECLARATIONS, NULL, 0)
        cdef const char* part
        for part in parts[: 2 * count]:
            self.tape.extend(&node.text, Text(or_empty(part), strlen(or_empty(part)) + 1))

    cdef inline int add_attribute(self, XmlAttribute* given) except -1:
        cdef Node* node = self.tape.add(ATTRIBUTE, self.name(given.local, given.prefix, given.uri), 0)
        self.tape.extend(&node.text, Text(given.start, given.end - given.start))
        if name_of(node).is_xml_space:
            if are_equal(trimmed(node.text), c_text(b"preserve")):
                parent_of(node).is_preserved = True
            elif are_equal(trimmed(node.text), c_text(b"default")):
                parent_of(node).is_preserved = False

    cdef int add_aside(self, bytes markup) except -1:
        if self.context.inSubset:
            return 0
        if self.tape.depth:
            self.tape.add_aside(NULL, bytes_text(markup), self.line())
        elif self.tape.length:
            self.tape.epilog.append(markup)
            self.note_end()
        else:
            self.tape.prolog.append(markup)

    cdef void note_end(self) noexcept:
        cdef xmlParserInput* source = self.context.inputTab[0]
        self.size, self.last_line = source.consumed + (source.cur - source.base), self.line()

    cdef void stop(self, error) noexcept:
        if self.error is None:
            self.error = error
        xmlStopParser(self.context)


cdef inline XmlParser parser_of(xmlParserCtxt* context):
    return <XmlParser> context._private


cdef void on_start(
    xmlParserCtxt* context, const char* local, const char* prefix, const char* uri,
    int declared, const char** declarations, int count, int defaulted, XmlAttribute* attributes,
) noexcept:
    cdef XmlParser parser = parser_of(context)
    cdef int index
    if parser.error is not None:
        return
    try:
        parser.tape.open(parser.name(local, prefix, uri), parser.line())
        if declared:
            parser.add_declarations(declarations, declared)
        for index in range(count):
            parser.add_attribute(attributes + index)
        parser.tape.end_start_tag()
    except BaseException as error:
        parser.stop(error)


cdef void on_end(
    xmlParserCtxt* context, const char* local, const char* prefix, const char* uri
) noexcept:
    cdef XmlParser parser = parser_of(context)
    if parser.error is None and parser.tape.depth:
        parser.tape.close()
        if not parser.tape.depth:
            parser.note_end()


cdef void on_text(xmlParserCtxt* context, const char* start, int size) noexcept:
    cdef XmlParser parser = parser_of(context)
    if not parser.tape.depth or parser.error is not None:
        return
    cdef Text* text = parser.tape.open_text()
    if parser.tape.has_room(size) and text.size + size <= LONGEST:
        parser.tape.extend_in_room(text, Text(start, size))
        return
    try:
        parser.tape.extend(text, Text(start, size))
    except BaseException as error:
        parser.stop(error)


cdef void on_comment(xmlParserCtxt* context, const char* text) noexcept:
    try:
        parser_of(context).add_aside(b"<!--%b-->" % <bytes> or_empty(text))
    except BaseException as error:
        parser_of(context).stop(error)


cdef void on_instruction(xmlParserCtxt* context, const char* target, const char* data) noexcept:
    try:
        rest = b"" if data is NULL else b" " + <bytes> data
        parser_of(context).add_aside(b"<?%b%b?>" % (<bytes> target, rest))
    except BaseException as error:
        parser_of(context).stop(error)


cdef void on_entity(
    xmlParserCtxt* context, const char* name, int type, const char* public_id,
    const char* system_id, char* content,
) noexcept:
    """Leaves external entities undeclared, so that nothing can make libxml2 load one."""
    if type == XML_INTERNAL_GENERAL_ENTITY or type == XML_INTERNAL_PARAMETER_ENTITY:
        xmlDeclareEntity(context, name, type, public_id, system_id, content)


cdef void* on_dtd(xmlParserCtxt* context, const char* public_id, const char* system_id) noexcept:
    return xmlNewStringInput(context, parser_of(context).dtd)


cdef void on_error(xmlParserCtxt* context, const xmlError* error) noexcept:
    cdef XmlParser parser = parser_of(context)
    if error.level >= XML_ERR_ERROR and parser.error is None:
        message = (<bytes> or_empty(error.message)).decode(errors="replace")
        line = parser.line() if context.inputTab[0] is not NULL else parser.lines_before + 1
        parser.error = etree.XMLSyntaxError(message, error.code, line, error.column)
