# The functions of `flatten.elements`, implemented directly on libxml2's nodes.
#
# Only the nodes' members and lxml's public C API are used, and no function of libxml2, so the
# lxml at run time need not be the one that this was built with.

from libc.stdlib cimport atoll
from lxml.includes cimport etreepublic as lxml_api
from lxml.includes.tree cimport (
    XML_CDATA_SECTION_NODE, XML_ELEMENT_NODE, XML_TEXT_NODE, xmlAttr, xmlNode, xmlNs
)

cdef extern from *:
    """
    #define long_line_of(text) ((ptrdiff_t) (text)->psvi)
    """
    Py_ssize_t long_line_of(xmlNode* text)

lxml_api.import_lxml__etree()

cdef enum:
    LAST_SHORT_LINE = 65535

cdef bytes JSON_KIND = json_elements.KIND.encode()
cdef bytes JSON_LINE = json_elements.LINE.encode()
cdef bytes JSON_WITHOUT_TEXT = "".join(json_elements.WITHOUT_TEXT).encode()
cdef char JSON_NULL_MEMBER = ord(json_elements.NULL_MEMBER)


cdef inline bint is_text(xmlNode* node) noexcept:
    return node is not NULL and node.type in (XML_TEXT_NODE, XML_CDATA_SECTION_NODE)


cdef inline bint is_element(xmlNode* node) noexcept:
    return node is not NULL and node.type == XML_ELEMENT_NODE


cdef inline xmlNode* past_text(xmlNode* node) noexcept:
    while is_text(node):
        node = node.next
    return node


cdef inline const char* or_empty(const void* string) noexcept:
    return <const char*> string if string is not NULL else NO_TEXT.start


cdef inline xmlAttr* attribute_named(xmlNode* element, const char* name) noexcept:
    cdef xmlAttr* attribute = element.properties
    while attribute is not NULL and strcmp(<const char*> attribute.name, name):
        attribute = attribute.next
    return attribute


cdef inline const char* json_attribute(xmlNode* element, bytes name) noexcept:
    cdef xmlAttr* attribute = attribute_named(element, name)
    return or_empty(attribute.children.content if attribute is not NULL else NULL)


cdef bint has_own_text(xmlNode* element) noexcept:
    cdef xmlNode* node = element.children
    while node is not NULL:
        if is_text(node) and not is_blank(c_text(or_empty(node.content))):
            return True
        node = node.next
    return False


cdef inline bint has_outer_blanks(Text text) noexcept:
    return text.size and (is_space(text.start[0]) or is_space(text.start[text.size - 1]))


cdef inline bint is_xml_space(xmlAttr* attribute) noexcept:
    return (
        attribute.ns is not NULL
        and strcmp(or_empty(attribute.name), b"space") == 0
        and strcmp(or_empty(attribute.ns.prefix), b"xml") == 0
    )


cdef bint is_preserved(xmlNode* element) noexcept:
    cdef xmlAttr* attribute
    cdef Text space
    while is_element(element):
        attribute = element.properties
        while attribute is not NULL and not is_xml_space(attribute):
            attribute = attribute.next
        if attribute is not NULL and attribute.children is not NULL:
            space = trimmed(c_text(or_empty(attribute.children.content)))
            if are_equal(space, c_text(b"preserve")):
                return True
            if are_equal(space, c_text(b"default")):
                return False
        element = element.parent
    return False


cdef inline bint keeps_blanks(xmlNode* element, Text text) noexcept:
    """Whether xml:space preserves the text's outer whitespace, looked up only if it has any."""
    return has_outer_blanks(text) and is_preserved(element)


cdef bint has_xml_space_within(xmlNode* element) noexcept:
    cdef xmlAttr* attribute = element.properties
    cdef xmlNode* node = element.children
    while attribute is not NULL:
        if is_xml_space(attribute):
            return True
        attribute = attribute.next
    while node is not NULL:
        if is_element(node) and has_xml_space_within(node):
            return True
        node = node.next
    return False


cdef inline bint may_keep_blanks(xmlNode* element, Text whole) noexcept:
    return has_outer_blanks(whole) and (is_preserved(element) or has_xml_space_within(element))


cdef Py_ssize_t count_texts(xmlNode* element) noexcept:
    """Counts the text nodes at any depth that are not blank."""
    cdef Py_ssize_t count = 0
    cdef xmlNode* node = element.children
    while node is not NULL:
        if is_text(node):
            count += not is_blank(c_text(or_empty(node.content)))
        elif is_element(node):
            count += count_texts(node)
        node = node.next
    return count


cdef bint is_empty(xmlNode* element) noexcept:
    cdef xmlNode* node = element.children
    while node is not NULL:
        if is_element(node) or (is_text(node) and or_empty(node.content)[0]):
            return False
        node = node.next
    return True


cdef int write_all_text(Buffer out, xmlNode* element) except -1:
    cdef xmlNode* node = element.children
    while node is not NULL:
        if is_text(node):
            out.write(c_text(or_empty(node.content)))
        elif is_element(node):
            write_all_text(out, node)
        node = node.next


cdef Buffer all_text(xmlNode* element):
    cdef Buffer text = new_buffer()
    write_all_text(text, element)
    return text


cdef int64_t long_line(xmlNode* element) noexcept:
    """Returns a line number past LAST_SHORT_LINE in the common case, and otherwise NO_NUMBER."""
    while is_element(element.children):
        element = element.children
    cdef xmlNode* text = element.children if element.children is not NULL else element.next
    if not is_text(text) or is_text(text.next) or text.line != LAST_SHORT_LINE:
        return NO_NUMBER
    cdef const char* content = or_empty(text.content)
    cdef int64_t line = long_line_of(text)
    if not line or not content[0]:
        return NO_NUMBER
    while content[0]:
        line -= content[0] == c"\n"
        content += 1
    return line


@cython.final
cdef class Tree:
    """The document being walked. Texts taken from it are valid until the next `enter`."""

    cdef lxml_api._Document document
    cdef bint is_json
    cdef NameCache names
    cdef list joined_texts

    def __init__(self, bint is_json):
        self.is_json, self.names, self.joined_texts = is_json, NameCache(), []

    cdef xmlNode* enter(self, lxml_api._Element element) except NULL:
        self.document = element._doc
        self.joined_texts.clear()
        return element._c_node

    cdef object proxy(self, xmlNode* node):
        """Returns the node's lxml element, for the rare cases that are handled in Python."""
        return lxml_api.elementFactory(self.document, node)

    cdef inline XmlName name(self, const void* local, xmlNs* ns):
        if ns is NULL:
            return self.names.get(or_empty(local), NO_TEXT.start, NO_TEXT.start)
        return self.names.get(or_empty(local), or_empty(ns.prefix), or_empty(ns.href))

    cdef inline Text text_from(self, xmlNode* node) except *:
        """Returns the text that starts at this node, which is empty if it is no text node."""
        if not is_text(node):
            return NO_TEXT
        if not is_text(node.next):
            return c_text(or_empty(node.content))
        cdef Buffer joined = new_buffer()
        self.joined_texts.append(joined)
        while is_text(node):
            joined.write(c_text(or_empty(node.content)))
            node = node.next
        return joined.text()

    cdef inline int64_t line(self, xmlNode* element) except? -1:
        if self.is_json:
            return atoll(json_attribute(element, JSON_LINE)) or 1
        if 0 < element.line < LAST_SHORT_LINE:
            return element.line
        cdef int64_t line = long_line(element) if element.line else NO_NUMBER
        if line == NO_NUMBER:
            return elements.line_of(self.proxy(element), False) or line
        return line

    cdef inline bint is_null_member(self, xmlNode* element) noexcept:
        return self.is_json and json_attribute(element, JSON_KIND)[0] == JSON_NULL_MEMBER

    cdef bint has_no_value(self, xmlNode* element) except -1:
        if self.is_json:
            return json_attribute(element, JSON_KIND)[0] in JSON_WITHOUT_TEXT
        if attribute_named(element, b"nil") is NULL:
            return False
        return elements.has_no_value(self.proxy(element), False)

    cdef bint has_own_value(self, xmlNode* element) except -1:
        """Whether the element has text of its own. Call it only if `has_no_value` is false."""
        if self.is_json or has_own_text(element):
            return True
        cdef bint is_leaf = past_text(element.children) is NULL
        return is_leaf and keeps_blanks(element, self.text_from(element.children))

    cdef bytes inline_text(self, xmlNode* element, Column column):
        """Returns the column's cell for an element with children. Rare cases go to Python."""
        cdef Buffer whole = all_text(element)
        cdef Text text = column.value_of(whole.text(), False)
        if (column.is_typed and (self.is_json or count_texts(element) > 1)) or (
            column.obeys_xml_space and may_keep_blanks(element, whole.text())
        ):
            return elements.inline_text(self.proxy(element), column.planned, self.is_json).encode()
        return text.start[: text.size]

    cdef Scope scope(self, xmlNode* element, Scope outer):
        """Returns the scope inside an element that declares namespaces."""
        cdef Buffer declared = new_buffer()
        cdef xmlNs* ns = element.nsDef
        while ns is not NULL:
            declared.write(c_text(or_empty(ns.prefix)))
            declared.write_character(0)
            declared.write(c_text(or_empty(ns.href)))
            declared.write_character(0)
            ns = ns.next
        key = declared.data[: declared.size]
        if key not in outer.inner:
            outer.inner[key] = Scope(self.proxy(element).nsmap, outer.bindings)
        return outer.inner[key]

    cdef bint holds(self, xmlNode* element, Condition condition, Py_ssize_t depth) except -1:
        cdef xmlNode* child = element.children
        cdef xmlAttr* attribute = element.properties
        if depth < len(condition.steps):
            while child is not NULL:
                if (
                    is_element(child)
                    and (<Step> condition.steps[depth]).fits(self.name(child.name, child.ns))
                    and self.holds(child, condition, depth + 1)
                ):
                    return True
                child = child.next
            return False
        if condition.attribute is None:
            text = all_text(element)
            if self.is_json:
                return condition.accepts(text.text())
            if may_keep_blanks(element, text.text()):
                return elements.plain_text(self.proxy(element), False).encode() == condition.value
            return condition.accepts(trimmed(text.text()))
        while attribute is not NULL:
            if condition.attribute.fits(self.name(attribute.name, attribute.ns)):
                if condition.accepts(trimmed(self.text_from(attribute.children))):
                    return True
            attribute = attribute.next
        return False
