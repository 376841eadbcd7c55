# Reading an element's value, and testing conditions on it.

cdef inline bint has_outer_blanks(Text text) noexcept:
    return text.size and (is_space(text.start[0]) or is_space(text.start[text.size - 1]))


cdef bint has_own_text(Node* element) noexcept:
    cdef Node* child = first_child(element)
    while child is not NULL:
        if not is_blank(child.tail):
            return True
        child = next_sibling(child)
    return not is_blank(element.text)


cdef inline bint has_own_value(Node* element) noexcept:
    """Whether the element has text of its own. Call it only if `has_no_value` is false."""
    if element.kind or has_own_text(element):
        return True
    return first_child(element) is NULL and element.is_preserved and element.text.size


cdef inline bint has_no_value(Node* element) except -1:
    """Whether it is `xsi:nil` and blank, or a JSON null, object or array."""
    if element.kind:
        return element.kind not in (STRING, NUMBER, BOOLEAN)
    cdef Node* attribute = first_attribute(element)
    while attribute is not NULL and not name_of(attribute).is_xsi_nil:
        attribute = next_attribute(element, attribute)
    if attribute is NULL or decoded(attribute.text).strip() not in ("true", "1"):
        return False
    text = all_text(element)
    return is_blank(text.text())


cdef bint has_elements(Node* element) noexcept:
    cdef Node* child = first_child(element)
    while child is not NULL and child.type != ELEMENT:
        child = next_sibling(child)
    return child is not NULL


cdef bint is_empty(Node* element) except -1:
    """Whether it holds nothing but comments and processing instructions."""
    return not has_elements(element) and not all_text(element).size


cdef int write_all_text(Buffer out, Node* element) except -1:
    cdef Node* child = first_child(element)
    out.write(element.text)
    while child is not NULL:
        if child.type == ELEMENT:
            write_all_text(out, child)
        out.write(child.tail)
        child = next_sibling(child)


cdef Buffer all_text(Node* element):
    cdef Buffer text = new_buffer()
    write_all_text(text, element)
    return text


cdef list runs_of_text(Node* element, list runs):
    """Appends the text between each tag and the next, and whether xml:space preserves it."""
    cdef Node* child = first_child(element)
    cdef list pieces = [text_bytes(element.text)]
    while child is not NULL:
        if child.type == ELEMENT:
            runs.append((b"".join(pieces), element.is_preserved))
            runs_of_text(child, runs)
            pieces = []
        pieces.append(text_bytes(child.tail))
        child = next_sibling(child)
    runs.append((b"".join(pieces), element.is_preserved))
    return runs


cdef bytes plain_text(Node* element):
    """Returns all its text, without the whitespace at either end that XML does not preserve."""
    cdef Buffer whole = all_text(element)
    cdef Text text = whole.text()
    cdef Py_ssize_t index
    if element.kind or not has_outer_blanks(text):
        return text_bytes(text)
    for index in range(element.size):
        if element[index].is_preserved:
            return without_outer_blanks(runs_of_text(element, []))
    return text_bytes(trimmed(text))


cdef bytes without_outer_blanks(list runs):
    for order, strip in ((range(len(runs)), bytes.lstrip), (range(len(runs))[::-1], bytes.rstrip)):
        for at in order:
            text, is_kept = runs[at]
            runs[at] = (text if is_kept else strip(text, BLANK), is_kept)
            if runs[at][0]:
                break
    return b"".join([text for text, _ in runs])


cdef bytes typed_text(Node* element):
    """Returns the text to read a number, a date or a bool from.

    Several texts, or a JSON object or array, give one that fits no type and so is rejected.
    """
    if element.kind and first_child(element) is not NULL:
        return b"[...]" if element.kind == ARRAY else b"{...}"
    return b" | ".join(filter(None, [text.strip(BLANK) for text, _ in runs_of_text(element, [])]))


cdef bytes inline_text(Node* element, Column column):
    """Returns the column's cell for an element that may hold more than text."""
    if column.is_typed:
        return typed_text(element)
    if column.obeys_xml_space:
        return plain_text(element)
    whole = all_text(element)
    return text_bytes(column.value_of(whole.text(), False))


cdef tuple outcomes(Node* element, tuple conditions):
    return tuple([holds(element, each, 0) for each in conditions])


cdef bint meets(Node* node, Step step) except -1:
    """Whether it is an element with the step's name that passes its tests, in whatever place."""
    if node.type != ELEMENT or not step.fits(name_of(node)):
        return False
    for condition in step.conditions:
        if not holds(node, condition, 0):
            return False
    for condition in step.excluded:
        if holds(node, condition, 0):
            return False
    return True


cdef bint holds(Node* element, Condition condition, Py_ssize_t depth) except -1:
    """Whether the condition's route leads to the value that it names, if it names one."""
    cdef Node* attribute = first_attribute(element)
    cdef Node* node
    cdef Py_ssize_t place = 0
    cdef Step step
    if depth < len(condition.steps):
        step = condition.steps[depth]
        node = next_sibling(element) if condition.is_of_later_siblings else first_child(element)
        while node is not NULL:
            if meets(node, step):
                place += 1
                is_placed = step.place in (0, place) or (step.is_onward and place > step.place)
                if is_placed and holds(node, condition, depth + 1):
                    return True
            node = next_sibling(node)
        return False
    if condition.attribute is None:
        return condition.value is None or plain_text(element) == condition.value
    while attribute is not NULL:
        if condition.attribute.fits(name_of(attribute)):
            if condition.accepts(trimmed(attribute.text)):
                return True
        attribute = next_attribute(element, attribute)
    return False
