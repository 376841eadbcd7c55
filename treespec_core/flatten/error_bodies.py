"""Guessing from its words that a document is a server's error response."""

import re

from treespec_core.flatten.compiled.native import TapeNode
from treespec_core.spec.routes import split_tag

ERROR_BODY = "this reads as a server's error; fetch it again or, if it is data, map it in a spec"
LARGEST_BYTES = 2**15
VALUES_OF_A_RECORD = 3

NAMES_ERROR = re.compile(r"error|^err$|(?<!de)fault|exception|failure", re.IGNORECASE)
_MESSAGE = re.compile(r"message|msg|detail|title|reason|description", re.IGNORECASE)
_USUAL_NAME = re.compile(
    rf"(?!id$)(?:{_MESSAGE.pattern}|err(?:or)?|fault|exception|status|code|type|instance|time|stamp"
    r"|path|method|request|trace|stack|correlation|id|ur[il]|documentation|doc|help|more|info|hint"
    r"|http|success|ok|retry|after|in|limit|jsonrpc|api|text|summary|developer|[s_-])+",
    re.IGNORECASE,
)
_COMPLAINT = re.compile(
    r"^[45]\d\d$|^false$|error|fail|forbidden|denied|unauthori[sz]ed|authentic|not (found|allowed)"
    r"|unavailable|invalid|too many|rate limit|exceeded|throttl|time(d )?out|expired|try again"
    r"|bad (request|gateway|credentials)|slow down|maintenance",
    re.IGNORECASE,
)


def error_members(top: TapeNode, is_json: bool) -> set[str]:
    """Returns the tags of a document's members if they report an error and nothing else."""
    body = top.first if is_json else top
    if not body or body.next or body.attributes:
        return set()
    members: dict[str, TapeNode] = {}
    for each in body:
        if each.is_element and (each.first or each.text):
            name = split_tag(each.tag)[1]
            if not _USUAL_NAME.fullmatch(name) or (not is_json and (each.first or name in members)):
                return set()
            members[name] = each
    texts = {name: each.all_text.strip() for name, each in members.items()}
    errors = {text.lower() for name, text in texts.items() if NAMES_ERROR.search(name)}
    others = (text for name, text in texts.items() if not NAMES_ERROR.search(name))
    complains = any(map(_MESSAGE.search, texts)) and any(map(_COMPLAINT.search, others))
    is_error = complains or errors - {"", "false", "0", "ok", "none"}
    return {each.tag for each in members.values() if is_error}


def are_of_a_record(members: set[str], known: set[str], usual_count: int) -> bool:
    """Whether members that read as an error are like those of the good documents, and so data."""
    unknown = members - known
    is_mostly_known = 2 * len(unknown) < len(members) and not any(map(NAMES_ERROR.search, unknown))
    return is_mostly_known and len(members) >= min(usual_count, VALUES_OF_A_RECORD)
