"""Putting a spec's redactions between the parser and the walker."""

from collections.abc import Callable

from treespec_core.errors import ExcerptError, SourceError
from treespec_core.flatten.compiled.native import Redactor
from treespec_core.flatten.results import FirstReading, Flattened
from treespec_core.flatten.streaming import Visitor
from treespec_core.spec.json_elements import unescape_text
from treespec_core.spec.plan import Plan
from treespec_core.spec.redactions import RedactKey, RemovalPlan, has_hashes, redactions
from treespec_core.spec.routes import Format
from treespec_core.spec.schema import Schema

_OTHER_KEY = "its values were hashed with another key; go back to that key, or prune the file"


class Redaction:
    def __init__(self, schema: Schema, unhashed: dict[str, str] | None = None) -> None:
        """`unhashed` takes the value behind each hash."""
        self._schema, self.is_on = schema, bool(redactions(schema))
        self._key = RedactKey.of(schema.spec.meta) if has_hashes(schema) else None
        self._redactors: dict[object, Redactor] = {}
        self._remover: Redactor | None = None
        self._unhashed = unhashed

    def before(self, walker: Visitor, format: Format, origin: FirstReading | None) -> Visitor:
        """Returns what is to visit the next file. What its `origin` has redacted is left alone."""
        schema, visitor, hashes = self._schema, walker, set[str]()
        plain = unescape_text if format == "json" else str

        def hashed(text: str, whole: str) -> str:
            """`whole` is the text or, for an element with parts, their names and texts."""
            assert self._key
            if text in hashes:
                return text
            found = self._key.hashed(plain(whole))
            if self._unhashed is not None:
                self._unhashed[found] = plain(text)
            return found

        def noted(text: str, _: str) -> str:
            hashes.add(text)
            return text

        if schema.has_redacted_fields:
            visitor = self._redactor(
                (schema, format), lambda: Plan(schema, format), hashed, visitor
            )
        removed = origin.schema.spec.meta.redact if origin else []
        self._remover = None
        if paths := [path for path in schema.spec.meta.redact if path not in removed]:
            visitor = self._remover = self._redactor(
                (format, *paths), lambda: RemovalPlan(schema, format, paths), hashed, visitor
            )
        if origin and (old := origin.schema).has_redacted_fields:
            if self._key and origin.hashed_with not in ("", self._key.fingerprint):
                raise SourceError(_OTHER_KEY)
            visitor = self._redactor(
                ("old", old, format), lambda: Plan(old, format), noted, visitor
            )
        return visitor

    def note(self, result: Flattened, origin: FirstReading | None) -> None:
        """Records what was done to the file that has just been read."""
        earlier = origin.removed if origin else []
        result.removed = sorted({*earlier, *(self._remover.matched if self._remover else ())})
        if origin and origin.hashed_with:
            result.hashed_with = origin.hashed_with
        elif self._key:
            result.hashed_with = self._key.fingerprint

    def _redactor(
        self,
        name: object,
        plan: Callable[[], Plan],
        hashed: Callable[[str, str], str],
        inner: Visitor,
    ) -> Redactor:
        if name not in self._redactors:
            self._redactors[name] = Redactor(plan())
        self._redactors[name].start_file(hashed, inner)
        return self._redactors[name]


def without_excerpt(error: ExcerptError) -> SourceError:
    cause = "it is not well-formed here; the text is not shown, since the spec has `redact`"
    return SourceError(cause, error.line)
