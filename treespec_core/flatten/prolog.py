"""Rewriting the DOCTYPE at a document's start, so that lxml applies the right declarations."""

import codecs
import re
from collections.abc import Callable
from xml.parsers import expat

from treespec_core.errors import SourceError
from treespec_core.flatten.dtd import internal_subset

_ASIDE = r"<\?.*?\?>|<!--.*?-->"
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_BEFORE_DOCTYPE = re.compile(rf"\ufeff?(?:\s+|{_ASIDE})*+", re.DOTALL)
_DOCTYPE = re.compile(
    rf"""(?P<start><!DOCTYPE\s+[^\s\[>]+)(?P<external>(?:\s+(?:SYSTEM|PUBLIC|{_QUOTED}))*)
    (?P<gap>\s*)(?:\[(?P<subset>(?:{_ASIDE}|{_QUOTED}|(?!<!--|<\?)[^\]"'])*+)\])?(?P<end>\s*>)""",
    re.DOTALL | re.VERBOSE,
)
_ENCODING = re.compile(rb"<\?xml[^>]*encoding\s*=\s*.([\w.-]+)")
_UTF_16 = {
    **dict.fromkeys([codecs.BOM_UTF16_LE, b"<\0"], "utf-16-le"),
    **dict.fromkeys([codecs.BOM_UTF16_BE, b"\0<"], "utf-16-be"),
}
_OWN_DTD = ' SYSTEM "meta.dtd"'


def with_plain_doctype(
    head: bytes, read: Callable[[int], bytes], has_dtd: bool, marks_defaults: bool
) -> bytes:
    """Rewrites the DOCTYPE in `head`, reading more if needed. Every line keeps its number."""
    declared = _ENCODING.match(head)
    codec = _UTF_16.get(head[:2], declared[1].decode() if declared else "utf-8")
    while True:
        try:
            text = codecs.getincrementaldecoder(codec)().decode(head)
        except (LookupError, ValueError, TypeError):
            return head  # lxml says what is wrong
        before = _BEFORE_DOCTYPE.match(text)
        assert before
        doctype = _DOCTYPE.match(text, before.end())
        is_cut = not doctype and re.fullmatch("<?|<[!?]", text[before.end() : before.end() + 2])
        if not is_cut or not (more := read(len(head))):
            break
        head += more
    if doctype:
        old, new = text[: doctype.end()], _rewritten(doctype, has_dtd, marks_defaults)
    elif has_dtd and not is_cut and text.startswith("<", before.end()):
        old, new = before[0], f"<!DOCTYPE document{_OWN_DTD}>"
    else:
        return head
    return (before[0] + new).encode(codec, "xmlcharrefreplace") + head[len(old.encode(codec)) :]


def _rewritten(doctype: re.Match[str], has_dtd: bool, marks_defaults: bool) -> str:
    subset = doctype["subset"] or ""
    if "%" in subset or "<!ATTLIST" in subset:
        try:
            declarations = internal_subset(doctype.string[: doctype.end()])
        except expat.ExpatError as error:
            cause = f"its DOCTYPE cannot be read: {expat.ErrorString(error.code)}; mend it"
            raise SourceError(cause, error.lineno) from None
        if "%" in subset:
            subset = declarations.text(is_last=False) + "\n" * subset.count("\n")
        subset = (declarations.markers() if marks_defaults else "") + subset
    external = doctype["external"] or (_OWN_DTD if has_dtd else "")
    brackets = "" if doctype["subset"] is None else f"[{subset}]"
    return f"{doctype['start']}{external}{doctype['gap']}{brackets}{doctype['end']}"
