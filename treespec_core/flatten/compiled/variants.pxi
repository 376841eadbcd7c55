# What tells elements of one name apart when inference counts them: a kind, or a place in an array.

cdef enum:
    LONGEST_KIND = 64
    NOT_RANKED = 0
    LAST_SURE_RANK = 2
    DEEPEST_KIND = 3  # how many records, one within another, are told apart


cdef Node* kind_of(Node* element, ranking) except? NULL:
    """Returns the attribute or child that is most likely to say what kind of record this is.

    `ranking` gives a tag's rank, from 1 for the surest, or -1.
    """
    cdef Node* best = NULL
    cdef Node* each = first_attribute(element)
    while each is not NULL:
        best, each = better_kind(best, each, ranking), next_attribute(element, each)
    each = first_child(element)
    while each is not NULL:
        if each.type == ELEMENT and first_child(each) is NULL:
            best = better_kind(best, each, ranking)
        each = next_sibling(each)
    return best


cdef inline Node* better_kind(Node* best, Node* other, ranking) except? NULL:
    cdef XmlName name = name_of(other)
    if name.kind_rank == NOT_RANKED:
        name.kind_rank = ranking(name.tag)
    if name.kind_rank < 0 or not 0 < other.text.size <= LONGEST_KIND:
        return best
    return other if best is NULL or name.kind_rank < name_of(best).kind_rank else best


cdef inline char kind_of_first_item(Node* element) noexcept:
    """Returns the JSON kind of the first item, if the element is an array within an array."""
    cdef Node* first = first_child(element)
    return first.kind if element.kind == ARRAY and first is not NULL else 0


cdef inline bint may_be_unfinished(Node* value) noexcept:
    """Whether a value of an open element may get more text. A JSON value comes whole."""
    return value.type == ELEMENT and not value.kind and next_sibling(value) is NULL
