"""Walking a document at the caller's pace, with only a chunk or two of it in memory."""

from collections.abc import Iterator

from treespec_core.flatten.compiled.native import Tape, TapeNode
from treespec_core.flatten.streaming import Document


class Cursor:
    """Parses as far as the caller has walked. A node is valid until its next sibling is taken."""

    def __init__(self, document: Document) -> None:
        self.document, self.tape = document, Tape()
        self._steps, self._has_ended = document.fill(self.tape), False

    def roots(self) -> Iterator[TapeNode]:
        for has_ended in self._steps:
            self._has_ended = has_ended
            if (root := self.tape.root) and (has_ended or root.first):
                yield root
                self.finish(root)

    def children(self, parent: TapeNode) -> Iterator[TapeNode]:
        """Yields each child whole or, if it is large, once it has a child of its own."""
        passed, child, has_waited = 0, parent.first, False
        while not self.is_whole(parent):
            if child and child.next:
                yield child
                passed, child, has_waited = passed + 1, child.next, False
            elif passed:
                self.tape.release(parent, passed)
                passed, child = 0, parent.first
            elif child and child.first and has_waited:
                yield child
                self.finish(child)
                passed, child, has_waited = 1, child.next, False
            else:
                self._read()
                child, has_waited = parent.first, True
        while child:
            yield child
            child = child.next

    def is_whole(self, node: TapeNode | None) -> bool:
        """Whether the node has been parsed to the end of its tail."""
        while node and not node.next:
            node = node.parent
        return self._has_ended or node is not None

    def finish(self, node: TapeNode) -> None:
        """Parses the rest of the node, and holds all of that."""
        while not self.is_whole(node):
            self._read()

    def _read(self) -> None:
        self._has_ended = next(self._steps)
        self.tape.measure()
