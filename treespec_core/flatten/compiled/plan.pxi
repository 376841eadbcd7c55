# The parts of `spec.plan`, copied into C attributes when they are first met.

cdef enum:
    RUN_MARKS_KEPT = 1024
    CHOICE_SLOT_BITS = 6


cdef struct ChoiceFor:
    PyObject* name
    PyObject* choice
    PyObject* move  # once it is known, if no condition has a say


cdef enum Redaction:
    KEEP
    HASH
    DROP
    REMOVE


cdef class Matcher:
    """A move or a column, by whose use some paths of the spec are known to match."""

    cdef object path_bits
    cdef Py_ssize_t last_file


@cython.final
cdef class Column(Matcher):
    cdef Py_ssize_t index
    cdef str name
    cdef bint trim, is_typed, is_markup, is_discovered, is_probe
    cdef bint obeys_xml_space, has_default_if_empty, keeps_line
    cdef int redaction
    cdef object planned
    cdef bytes default, default_mark
    cdef tuple marks  # by Escaping

    def __init__(self, column):
        self.index, self.name, self.trim = column.index, column.name, column.trim
        self.is_typed, self.is_markup = column.is_typed, column.is_markup
        self.is_discovered, self.is_probe = column.is_discovered, column.is_probe
        self.keeps_line = column.keeps_line
        self.redaction = {None: KEEP, "hash": HASH, "drop": DROP, "remove": REMOVE}[column.redact]
        kinds = (layout.MARKUP, layout.TEXT, layout.ATTRIBUTE)
        self.marks = tuple([layout.mark(kind, column.name).encode() for kind in kinds])
        self.path_bits = column.path_bit
        self.planned, self.obeys_xml_space = column, column.obeys_xml_space
        self.has_default_if_empty = column.default_for == "empty element"
        if column.default_for:
            self.default = column.default.encode()
            self.default_mark = digest_mark(layout.DEFAULT, bytes_text(self.default), self)

    cdef inline Text value_of(self, Text text, bint is_preserved) noexcept:
        return text if not self.trim or (is_preserved and self.obeys_xml_space) else trimmed(text)


@cython.final
cdef class Opening:
    cdef object table
    cdef Py_ssize_t index
    cdef bint is_root, is_single, is_wildcard, is_wrapper, is_group
    cdef tuple name_columns, uri_columns
    cdef str member
    cdef dict run_marks

    def __init__(self, opening):
        self.table, self.index, self.is_root = opening.table, opening.index, opening.link is None
        self.is_wildcard, self.run_marks = opening.is_wildcard, {}
        self.name_columns = copied_columns(tuple(opening.table.name_columns))
        self.uri_columns = copied_columns(tuple(opening.table.uri_columns))
        self.is_wrapper, self.is_group = self.table.table.is_wrapper, self.table.table.is_group
        if opening.link:
            self.member, self.is_single = opening.link.member, not opening.link.many

    cdef bytes run_mark(self, Py_ssize_t run):
        mark = self.run_marks.get(run)
        if mark is None:
            mark = layout.mark(layout.RUN, f"{run}:{self.member}").encode()
            if run < RUN_MARKS_KEPT:
                self.run_marks[run] = mark
        return <bytes> mark


@cython.final
cdef class Move(Matcher):
    cdef State state
    cdef Opening opening
    cdef Move overlap
    cdef Column only_column  # if all that the move does is to put the element's text in it
    cdef XmlName leaf_name  # that of the element for which `leaf_layout` was last made
    cdef char leaf_kind
    cdef bytes leaf_layout

    def __init__(self, move, dict states):
        self.state, self.path_bits = copied_state(move.state, states), move.matched
        self.opening = Opening(move.opening) if move.opening else None
        self.overlap = Move(move.overlap, states) if move.overlap else None
        state = self.state
        if len(state.texts) == 1 and not (self.opening or state.defaults or state.texts_have_defaults):
            column = <Column> state.texts[0]
            self.only_column = None if column.is_markup or column.is_probe else column

    cdef inline bytes layout_of(self, Node* leaf):
        """Returns the markup of an element that has nothing but the cell of `only_column`."""
        if leaf.name != <PyObject*> self.leaf_name or leaf.kind != self.leaf_kind:
            self._lay_out(leaf)
        return self.leaf_layout

    cdef int _lay_out(self, Node* leaf) except -1:
        cdef Buffer out = new_buffer()
        write_tag_start(out, leaf)
        out.write_bytes(b">" + self.only_column.marks[<Py_ssize_t> AS_TEXT] + name_of(leaf).end_tag)
        self.leaf_layout = text_bytes(out.text())
        self.leaf_name, self.leaf_kind = name_of(leaf), leaf.kind


@cython.final
cdef class Step:
    cdef object match
    cdef dict fitting
    cdef tuple conditions, excluded
    cdef Py_ssize_t place
    cdef bint is_onward

    def __init__(self, match):
        self.match, self.fitting = match, {}
        self.place, self.is_onward = match.place, match.is_onward
        self.conditions = tuple([Condition(*each) for each in match.conditions])
        self.excluded = tuple([Condition(*each) for each in match.excluded])

    cdef bint fits(self, XmlName name) except -1:
        fits = self.fitting.get(name)
        if fits is None:
            fits = self.fitting[name] = self.match.fits(name.tag)
        return fits


@cython.final
cdef class Condition:
    cdef tuple steps
    cdef Step attribute
    cdef bytes value  # None if any will do
    cdef bint is_of_later_siblings

    def __init__(self, route, str value, bint is_of_later_siblings):
        self.steps = tuple([Step(match) for match in route.elements])
        self.attribute = Step(route.attribute) if route.attribute else None
        self.value = None if value is None else value.encode()
        self.is_of_later_siblings = is_of_later_siblings

    cdef bint accepts(self, Text text) noexcept:
        return self.value is None or are_equal(text, bytes_text(self.value))


@cython.final
cdef class Choice:
    cdef object choice
    cdef dict states, moves, states_after
    cdef tuple conditions
    cdef bint has_candidates, looks_inside

    def __init__(self, choice, dict states):
        self.choice, self.states, self.moves, self.states_after = choice, states, {}, {}
        self.conditions = tuple([Condition(*each) for each in choice.conditions])
        self.has_candidates = bool(choice.candidates)
        ways = [each.route for each in choice.conditions]
        self.looks_inside = any([way.elements or not way.attribute for way in ways])

    cdef Move move(self, tuple holding):
        move = self.moves.get(holding, self)
        if move is self:
            planned = self.choice.move(holding)
            move = self.moves[holding] = Move(planned, self.states) if planned else None
        return <Move> move

    cdef object matched_by_name(self):
        move = self.choice.move_by_name
        return move.matched if move else 0

    cdef State state_after(self, tuple holding):
        if holding not in self.states_after:
            self.states_after[holding] = copied_state(self.choice.state_after(holding), self.states)
        return self.states_after[holding]


@cython.final
cdef class State:
    cdef object state
    cdef dict states, choices, copies
    cdef ByName attributes
    cdef ChoiceFor recent[(1 << CHOICE_SLOT_BITS) + 1]  # some of `choices`, which keeps them alive
    cdef tuple texts, defaults
    cdef bint texts_have_defaults, counts_places
    cdef bint is_text_claimed, is_open, leads_on, can_stream, discovers_blanks, is_single_value

    def __init__(self, state, dict states):
        self.state, self.states = state, states
        self.choices, self.copies, self.attributes = {}, {}, ByName()
        self.texts, self.defaults = copied_columns(state.texts), copied_columns(state.defaults)
        self.texts_have_defaults, self.counts_places = state.texts_have_defaults, state.counts_places
        self.is_text_claimed, self.is_open = state.is_text_claimed, state.is_open
        self.leads_on, self.can_stream = state.leads_on, state.can_stream
        self.discovers_blanks, self.is_single_value = state.discovers_blanks, state.is_single_value

    cdef inline Choice choice(self, XmlName name):
        return <Choice> self._slot(<PyObject*> name).choice

    cdef inline Move move(self, Node* element):
        cdef ChoiceFor* slot = self._slot(element.name)
        return self._chosen(slot, element) if slot.move is NULL else <Move> slot.move

    cdef Move _chosen(self, ChoiceFor* slot, Node* element):
        cdef Choice choice = <Choice> slot.choice
        if choice.conditions:
            return choice.move(outcomes(element, choice.conditions))
        move = choice.move(())
        slot.move = <PyObject*> move
        return move

    cdef inline ChoiceFor* _slot(self, PyObject* name) except NULL:
        """Tries two neighbours, since names that share one slot would keep evicting each other."""
        cdef ChoiceFor* slot = &self.recent[<uintptr_t> name * SCATTER >> (64 - CHOICE_SLOT_BITS)]
        if slot[0].name == name:
            return slot
        if slot[1].name != name:
            choice = self._looked_up(<XmlName> name)
            slot += slot[0].name is not NULL
            slot[0] = ChoiceFor(name, <PyObject*> choice, NULL)
            return slot
        return slot + 1

    cdef Choice _looked_up(self, XmlName name):
        choice = self.choices.get(name)
        if choice is None:
            choice = self.choices[name] = self._copied(self.state.choice(name.tag))
        return choice

    cdef Choice _copied(self, planned):
        """Returns the compiled copy of a choice, which many names can share."""
        if planned not in self.copies:
            self.copies[planned] = Choice(planned, self.states)
        return self.copies[planned]

    cdef inline tuple attribute(self, XmlName name):
        columns = self.attributes.get(name)
        if columns is None and name not in self.attributes.entries:
            columns = self.attributes.entries[name] = copied_columns(self.state.attribute(name.tag))
        return <tuple> columns


cdef State copied_state(object planned, dict states):
    if planned not in states:
        states[planned] = State(planned, states)
    return states[planned]


cdef tuple copied_columns(tuple columns):
    return None if columns is None else tuple([Column(column) for column in columns])
