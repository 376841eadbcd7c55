"""What the words of a name say about its values."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from treespec_core.spec.json_elements import member_name
from treespec_core.spec.paths import combining_marks
from treespec_core.spec.routes import XSI, split_tag


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


_IDENTIFIERS = vocabulary(
    "id ids identifier identifiers identification uid uuid guid oid key ref refs reference pmid "
    "doi number no nr nb num nummer numero sku isbn issn iban ean gtin upc"
)
_CODES = _IDENTIFIERS | vocabulary(
    "code codes cd codigo zip zipcode postal postcode plz phone telephone tel telefax fax mobile "
    "version account acct bic ssn npi pin serial barcode extension root type status unit"
)
_MEASURES = vocabulary(
    "amount amt price cost total sum balance fee rate percent quantity qty count weight length"
)
_VAGUE = vocabulary(
    "id identifier identification name nm code cd value type tp text title description date dt "
    "time tm year month day amount amt currency status url uri system scheme display reference "
    "ref number item line start end low high unit percent prtry othr or"
)
_CARRIERS = vocabulary("value val text content item")
_CHANGED = vocabulary("updated update modified changed revised edited timestamp")
_COUNTING = vocabulary("of")
MONEY = _MEASURES - vocabulary("total quantity qty count length")
_SIZES = _MEASURES | vocabulary(
    "size bytes population salary income revenue distance duration area volume views sales "
    "seconds ms millis time timestamp epoch created updated modified"
)
_FLAG_STARTS, _FLAG_ENDS = vocabulary("is has"), vocabulary("ind indicator flag flg")
KINDS = vocabulary("type kind class typename")
ANY_RECORD = vocabulary("resource record object entity item entry")
_HEADERS = vocabulary("columns cols column col header headers fields field heading headings")
TIMES = vocabulary("date time dt day born birth dob")


@lru_cache(maxsize=2**16)
def words_of(name: str) -> tuple[str, ...]:
    """Splits a name into words: `schemeURI`, `scheme-uri` and `SchemeUri` give scheme and uri."""
    text = unicodedata.normalize("NFC", name)
    cases = re.sub("(?<=AA)s(?![as0])", "A", "".join(map(_case_of, text))).replace("s", "a")
    found = re.finditer(r"A{2,}0[0am]*|(?:Am*)+(?![a0m])|(?:Am*)?[a0][a0m]*", cases)
    return tuple(text[match.start() : match.end()].lower() for match in found)


def _case_of(character: str) -> str:
    """Returns A for a capital, 0 for a digit, m for a combining mark, and s or a for a letter."""
    if character.isalnum():
        return (
            "A" if character.isupper() else "0" if character.isdigit() else "as"[character == "s"]
        )
    return "m" if combining_marks(character) else " "


def subject_of(names: Sequence[str]) -> tuple[str, ...]:
    """Returns the words that say what a value is: in `zip/@value`, those of `zip`."""
    telling = (words for name in reversed(names) if set(words := words_of(name)) - _CARRIERS)
    return next(telling, ())


def is_vague(step: str) -> bool:
    """Whether a step says little without the name of its parent."""
    return step.startswith("@") or _VAGUE.issuperset(words_of(step)) or step.isdigit()


def is_identifier(words: Sequence[str]) -> bool:
    return bool(words) and (words[-1] in _IDENTIFIERS or words[0] == "id")


def is_about_change(words: Sequence[str]) -> bool:
    return not _CHANGED.isdisjoint(words)


def is_code(words: Sequence[str]) -> bool:
    """Whether the words name a code, as `AccountNumber` does and `NumberOfLines` does not."""
    if not words or words[-1] in _MEASURES or _COUNTING.intersection(words[1:-1]):
        return False
    return is_identifier(words) or words[-1] in _CODES or words[0] in ("postal", "zip", "codigo")


def is_size(words: Sequence[str]) -> bool:
    """Whether the words name something that is counted or measured."""
    return not _SIZES.isdisjoint(words) or bool(_COUNTING.intersection(words[1:-1]))


def is_flag(words: Sequence[str]) -> bool:
    return len(words) > 1 and (words[0] in _FLAG_STARTS or words[-1] in _FLAG_ENDS)


def is_header(words: Sequence[str]) -> bool:
    """Whether the words name a list of columns, as `columns` and `fieldNames` do."""
    return bool(words) and words[0] in _HEADERS and set(words[1:]) <= {"names", "headers"}


def kind_rank(tag: str) -> int:
    """Ranks a name as that of a record's kind: 1 and 2 are sure, and -1 is no kind."""
    uri, name = split_tag(tag)
    *first, last = words_of(name := member_name(name)) or ("",)
    if last not in KINDS:
        return -1
    if uri == XSI or not name[0].isalpha() or (first and ANY_RECORD.issuperset(first)):
        return 1 if uri == XSI else 2
    return 4 if first else 3
