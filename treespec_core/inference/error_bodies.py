"""Recognising the error response that a server sends in place of a document."""

import re

from treespec_core.flatten.streaming import Element
from treespec_core.inference.shapes import Shape
from treespec_core.inference.words import vocabulary, words_of
from treespec_core.spec import json_elements

LARGEST_BYTES = 2**15
ERROR_BODY = "this reads as a server's error; fetch it again or, if it is data, map it in a spec"

_ERROR_WORDS = vocabulary("error errors err fault exception")
_XML_DETAILS = _ERROR_WORDS | vocabulary("code message msg status reason detail details request id")
_ERRORS = _ERROR_WORDS | vocabulary("errorcode errcode")
_MESSAGES = vocabulary("message messages msg errmsg detail details title reason description")
_STATUSES = vocabulary("status code")
_SUCCESS = vocabulary("success ok")
_CIRCUMSTANCES = vocabulary(
    "type instance timestamp time path method request trace stack correlation id ids uri url "
    "documentation docs help more info hint http success ok retry after limit jsonrpc api text "
    "summary developer"
)
_KNOWN = _ERRORS | _MESSAGES | _STATUSES | _CIRCUMSTANCES
_FAILED = re.compile(r"[45]\d\d|error|fail(ed|ure)?", re.IGNORECASE)
_COMPLAINT = re.compile(
    r"error|fail|forbidden|denied|unauthori[sz]ed|authentic|not (found|allowed)|unavailable|invalid"
    r"|too many|rate limit|exceeded|throttl|time(d )?out|bad (request|gateway|credentials)|expired"
    r"|try again|slow down|maintenance",
    re.IGNORECASE,
)


def members_of(roots: Element) -> dict[str, Element]:
    """Returns the members that have a value, if the document is one JSON object."""
    if len(roots) != 1:
        return {}
    members = (each for each in roots[0].iterchildren("*") if len(each) or each.text)
    return {json_elements.member_name(str(each.tag)): each for each in members}


def is_error_body(members: dict[str, Element]) -> bool:
    """Whether the members report an error and little else. A record has an id or other data."""
    words = {name: set(words_of(name)) for name in members}
    others = [members[name] for name, its in words.items() if not its <= _KNOWN]
    if 2 * len(others) >= len(members) or any(map(len, others)):
        return False
    if "id" in members and "jsonrpc" not in members:
        return False

    def texts(about: frozenset[str]) -> list[str]:
        named = (members[name] for name, its in words.items() if its & about and its <= _KNOWN)
        return ["".join(map(str, each.itertext())) for each in named]

    if any(text.lower() not in ("", "false", "0", "ok", "none") for text in texts(_ERRORS)):
        return True
    has_failed = any(map(_FAILED.fullmatch, texts(_STATUSES))) or "false" in texts(_SUCCESS)
    messages = texts(_MESSAGES)
    is_all_it_says = not others and not any(its & {"time", "timestamp"} for its in words.values())
    return bool(messages) and (
        has_failed or (is_all_it_says and any(map(_COMPLAINT.search, messages)))
    )


def is_xml_error(shape: Shape) -> bool:
    """Whether XML is like `<Error>`, `<Body><Fault>` or `<Reply><Code/><Message/></Reply>`."""
    if _ERROR_WORDS.intersection(words_of(shape.name)):
        return not any(each.facts.repeats and each.elements for each in shape.elements)
    parts = [each for each in shape.elements if each.name != "Header"]
    words = {word for each in parts for word in words_of(each.name)}
    if "message" in words and words <= _XML_DETAILS:
        return not any(each.facts.repeats or each.elements for each in parts)
    return len(parts) == 1 and not parts[0].facts.repeats and is_xml_error(parts[0])
