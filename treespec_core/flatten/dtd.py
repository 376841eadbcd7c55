"""DTDs, reduced to plain declarations of entities and attributes.

lxml has no setting that expands parameter entities and still refuses external ones. So expat,
which opens no file by itself, reads the DTD, and lxml is given the outcome.
"""

import logging
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.parsers import expat

from treespec_core.errors import SpecError
from treespec_core.spec.layout import DTD_DEFAULTS

_REFERENCES = {code: f"&#{code};" for code in b'%"&<\t\r\n'}

_Versions = dict[Path, int | None]


class _CachedDtd(NamedTuple):
    versions: _Versions
    """The modification time of each file that it was read from."""
    markers: str
    text: str


_read_dtds: dict[Path, _CachedDtd] = {}


class _Attribute(NamedTuple):
    element: str
    name: str
    type: str
    default: str | None

    def __str__(self) -> str:
        # All types but CDATA are alike to a parser that does not validate.
        kind = "CDATA" if self.type == "CDATA" else "NMTOKENS"
        default = "#IMPLIED" if self.default is None else _quoted(self.default)
        return f"<!ATTLIST {self.element} {self.name} {kind} {default}>"


class DtdDeclarations:
    """What a DTD declares. The first declaration of a name is the one that holds."""

    def __init__(self) -> None:
        self._entities: list[str] = []
        self._attributes: dict[tuple[str, str], _Attribute] = {}

    def new_parser(self) -> expat.XMLParserType:
        parser = expat.ParserCreate("utf-8")
        parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_ALWAYS)
        parser.EntityDeclHandler = self._add_entity
        parser.AttlistDeclHandler = self._add_attribute
        return parser

    def _add_entity(self, name: str, is_parameter: bool, text: str | None, *_: object) -> None:
        if text is not None and not is_parameter:
            self._entities.append(f"<!ENTITY {name} {_quoted(text)}>")

    def _add_attribute(
        self, element: str, name: str, kind: str, default: str | None, _: bool
    ) -> None:
        self._attributes.setdefault((element, name), _Attribute(element, name, kind, default))

    def markers(self) -> str:
        """Returns declarations that, if put first, add DTD_DEFAULTS before a tag's defaults."""
        elements = dict.fromkeys(each.element for each in self._defaults())
        marker = f"xml:{DTD_DEFAULTS}"
        return "".join(str(_Attribute(name, marker, "CDATA", "\t")) for name in elements)

    def text(self, *, is_last: bool) -> str:
        """Returns the declarations on one line. The last DTD omits attributes with no default."""
        attributes = self._defaults() if is_last else self._attributes.values()
        return "".join([*self._entities, *map(str, attributes)])

    def _defaults(self) -> Iterable[_Attribute]:
        return (each for each in self._attributes.values() if each.default is not None)


def _quoted(text: str) -> str:
    return f'"{text.translate(_REFERENCES)}"'


@lru_cache(maxsize=8)
def internal_subset(prolog: str) -> DtdDeclarations:
    """Reads a document's start, up to the end of its DOCTYPE. Raises ExpatError if it is wrong.

    As XML 1.0 section 5.1 says, declarations after an external parameter entity are ignored.
    """
    declarations = DtdDeclarations()
    declarations.new_parser().Parse(prolog.encode(), False)
    return declarations


def external_subset(path: Path, marks_defaults: bool) -> str:
    """Returns the declarations of the spec's DTD, and of the local files that it includes."""
    dtd = _read_dtds.get(path)
    if dtd is None or any(_version(file) != version for file, version in dtd.versions.items()):
        declarations, versions = DtdDeclarations(), _Versions()
        _include(declarations.new_parser(), path, versions)
        text = declarations.text(is_last=True)
        dtd = _read_dtds[path] = _CachedDtd(versions, declarations.markers(), text)
    return dtd.markers + dtd.text if marks_defaults else dtd.text


def _version(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.is_file() else None


def _include(outer: expat.XMLParserType, path: Path, versions: _Versions) -> None:
    def include_module(_: object, base: str | None, name: str | None, __: object) -> int:
        module = Path(base or "", unquote((name or "").removeprefix("file://")))
        if module.is_file():
            _include(parser, module, versions)
        else:
            versions[module] = None
            logging.getLogger(__name__).warning(
                "meta.dtd includes %s, which is no local file, so what that declares is missing",
                name,
            )
            # Otherwise expat would ignore all later declarations.
            parser.ExternalEntityParserCreate(None).Parse(b" ", True)
        return 1

    versions[path] = _version(path)
    parser = outer.ExternalEntityParserCreate(None)
    parser.SetBase(str(path.parent))
    parser.ExternalEntityRefHandler = include_module
    try:
        parser.Parse(path.read_bytes(), True)
    except SpecError:
        raise
    except (expat.ExpatError, OSError, LookupError, ValueError) as error:
        raise SpecError(f"meta.dtd: cannot read {path}: {error}") from None
