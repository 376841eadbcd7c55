"""Files as they really arrive, and files that cannot be read."""

import gzip
import subprocess
import sys

import polars as pl
import pytest
from lxml import etree

from tests.workbench import canonical, records_spec
from treespec_core.flatten import flattener as flatten_files
from treespec_core.flatten.flattener import Flattener
from treespec_core.sources import unpacking
from treespec_core.sources.storage import local_file
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.schema import Schema

SPEC = records_spec({"t": "t"})
CAFE = "<r><o><t>café</t></o></r>"
ENTITY = "<r><o><t>caf&eacute;</t></o></r>"


@pytest.mark.parametrize(
    "document",
    [
        f'<?xml version="1.0" encoding="ISO-8859-1"?>{CAFE}'.encode("latin-1"),
        f'<?xml version="1.0" encoding="windows-1252"?>\r\n{CAFE}\r\n'.encode("cp1252"),
        f'<?xml version="1.0" encoding="UTF-16"?>{CAFE}'.encode("utf-16"),
        CAFE.encode("utf-16"),
        CAFE.encode("utf-8-sig"),
        f'\n\n  <?xml version="1.0" encoding="UTF-8"?>{CAFE}'.encode(),
        f'\r\n<?xml version="1.0"?>{CAFE}'.encode("utf-8-sig"),
        f'<!DOCTYPE r [<!ENTITY eacute "&#233;">]>{ENTITY}'.encode(),
        f'<!DOCTYPE r SYSTEM "absent.dtd">{CAFE}'.encode(),
    ],
)
def test_every_way_to_save_it_gives_the_same_text(bench, document):
    assert bench.run(SPEC, document).ok
    assert bench.column("o", "t") == ["café"]


@pytest.mark.parametrize("prolog", ["", '<?xml version="1.0"?>\n', '<!DOCTYPE r SYSTEM "r.dtd">'])
def test_the_specs_dtd_supplies_entities(bench, prolog):
    dtd = bench.folder / "entities.dtd"
    dtd.write_text('<!ENTITY % e "&#233;"><!ENTITY eacute "%e;"><!ENTITY percent "&#37;&#38;#38;">')
    document = prolog + ENTITY.replace("&eacute;", "&eacute;&percent;")
    assert bench.run(records_spec({"t": "t"}, dtd=str(dtd)), document).ok
    assert bench.column("o", "t") == ["café%&"]


@pytest.mark.parametrize("has_dtd", [False, True])
@pytest.mark.parametrize(
    "doctype", ['[<!ENTITY x SYSTEM "{folder}/x.txt">]', 'SYSTEM "{folder}/x.dtd"']
)
def test_nothing_outside_the_document_is_read(bench, doctype, has_dtd):
    (bench.folder / "x.txt").write_text("outside")
    (bench.folder / "x.dtd").write_text('<!ENTITY x "outside">')
    (bench.folder / "own.dtd").write_text('<!ENTITY y "y">')
    spec = records_spec({"t": "t"}, dtd=str(bench.folder / "own.dtd") if has_dtd else None)
    document = f"<!DOCTYPE r {doctype.format(folder=bench.folder)}><r><o><t>&x;</t></o></r>"
    (failed,) = bench.run(spec, document).failed
    assert "&x;" in failed.cause
    assert bench.rows("o") == []


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("name", "content", "line", "words"),
    [
        ("bad.xml", "<r><o><t>a</t></o>\n<o><t>b", 2, "cut off at column 8"),
        ("bad.xml", "<r>\n<o><t>a</o></r>", 2, "not well-formed XML at column"),
        ("bad.xml", "", None, "empty"),
        ("bad.xml", " \n", None, "empty"),
        ("bad.xml", "<!DOCTYPE html><html><body>503<br></body></html>", 1, "HTML page"),
        ("bad.xml", "<html><body>404</body></html>", 1, "HTML page"),
        ("bad.xml", "\n<other/>", 2, "root element is <other>, but the spec expects <r>"),
        ("bad.xml", '{"o": []}', 1, "looks like JSON"),
        ("bad.xml", "Access denied", 1, "not an XML document"),
        ("bad.xml", f"\n{ENTITY}", 2, "&eacute; is not defined"),
        ("bad.xml", ENTITY, 1, "meta.dtd"),
        ("bad.xml", CAFE.encode("latin-1"), 1, "declared encoding"),
        ("bad.xml", f'<!DOCTYPE r [<!ENTITY e0 "ha">{LAUGHS}]><r>&e9;</r>', 1, "past the limit"),
        ("bad.xml", "<r>" * 257 + "</r>" * 257, 1, "more than 256 deep"),
        ("bad.xml", "<r>" * 100_000 + "</r>" * 100_000, 1, "more than 256 deep"),
        ("bad.xml.gz", gzip.compress(CAFE.encode(), mtime=0)[:-12], None, "damaged"),
        ("bad.xml", '<?xml version="1.0" encoding="utf-16"?><r/>', 1, "declares UTF-16"),
        ("bad.xsd", '<schema xmlns="http://www.w3.org/2001/XMLSchema"/>', 1, "this is a schema"),
        ("bad.xml.bz2", b"not bzip2 at all", None, "damaged"),
        ("bad.zip", b"not a zip", None, "cannot open the zip"),
        ("bad.tar.gz", gzip.compress(b"tar", mtime=0), None, "cannot open the tar"),
        ("bad.json", "", 1, "empty"),
        ("bad.jsonl", "", 1, "empty"),
        ("bad.jsonl", " \n\n", 3, "empty"),
        ("bad.json", '{"o":\n[{"t": ' + "1" * 5000 + "}]}", 2, "too many digits"),
        ("bad.json", '{"o":\n[{"t": 1e99999999999999999999}]}', 2, "too large an exponent"),
        ("bad.xml", '<!DOCTYPE r [\n<!ENTITY % a "<!WHAT>">%a;]><r/>', 2, "DOCTYPE cannot be read"),
        ("bad.json", '{"o": [{"t": "a"},\n{"t": "b', 2, "cut off"),
        ("bad.json", '{"o": [\n{"t": nan}]}', 2, "nan is no number"),
        ("bad.json", '{"o": [\n// first\n{"t": 1}]}', 2, "no comments, as in '// first'"),
        ("bad.json", '/* orders */ {"o": []}', 1, "no comments"),
        ("bad.json", '{"o": []}\n\n# end', 3, "no comments"),
        ("bad.json", f"[{'{},' * 50_000}1]\n[]", 2, "name the file .jsonl"),
        ("bad.json", '{"o": [\n{"t": "café"}]}'.encode("latin-1"), 2, "save it as UTF-8"),
        ("bad.json", "<html></html>", 1, "not JSON"),
        ("bad.json", '{"o": [{"t": 1,}]}', 1, "no trailing comma"),
        ("bad.json", f'{{"o": [{"{}," * 50_000}\n]}}', 2, "no trailing comma"),
        ("bad.json", '{"o": [{"t" 1}]}', 1, "not valid JSON near"),
        ("bad.xml", f"{CAFE}\n{CAFE}\n<r>\n</o>", 4, "not well-formed XML"),
        ("bad.xml", f"{CAFE}\nthe end", 2, "Extra content"),
        ("bad.json", r'{"o": "\ud83d!"}', 1, "half of a character"),
        ("bad.json", '{"a":' * 100_000, 1, "more than 256 deep"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_fails_alone_and_says_why(bench, name, content, line, words):
    (failed,) = bench.run(SPEC, {"a.xml": CAFE, name: content, "z.xml": CAFE}).failed
    assert (failed.file, failed.line) == (name, line)
    assert words in failed.cause
    assert bench.column("o", "_file") == ["a.xml", "z.xml"]


def test_the_deepest_allowed_document_is_rebuilt(bench):
    spec = records_spec({}, children={"o": {"node": "o", "cardinality": "many"}})
    assert bench.run(spec, "<r>" + "<o>" * 255 + "</o>" * 255 + "</r>").ok
    bench.assert_lossless()


def test_a_value_past_libxml2s_usual_limit_is_read(bench):
    assert bench.run(SPEC, f"<r><o><t>{'QUJD' * 3_000_000}</t></o></r>").ok
    assert bench.table("o")["t"].str.len_bytes().to_list() == [12_000_000]


def test_a_file_that_unpacks_past_the_limit_is_refused(bench, monkeypatch):
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED_BYTES", 2**20)
    packed = gzip.compress(b"<r>" + b" " * 2**23 + b"</r>")
    (failed,) = bench.run(SPEC, {"a.xml.gz": packed}).failed
    assert "200 times its size" in failed.cause


def test_a_large_file_that_fails_late_leaves_no_rows_on_disk(bench, monkeypatch):
    monkeypatch.setattr(flatten_files, "FLUSH_BYTES", 100_000)
    large = "<r>" + "<o><t>some text</t></o>" * 20_000
    report = bench.run(SPEC, {"a.xml": CAFE, "b.xml": large, "c.xml": large + "</r>"})
    assert [each.file for each in report.failed] == ["b.xml"]
    parts = map(pl.read_parquet, bench.out.glob("data/segments/*.parquet"))
    staged = pl.concat(part.select("_file") for part in parts if "_parent_id" in part)
    assert dict(staged["_file"].value_counts().rows()) == {"a.xml": 1, "c.xml": 20_000}
    assert bench.column("o", "_id")[1:] == sorted(bench.column("o", "_id")[1:])


def test_any_chunk_size_gives_the_same_rows(bench):
    record = '\n <o k="é"><t>año €<i>x</i></t><!-- c --><skip><a/>b</skip></o>'
    bench.write(f"<!--a--><r>{record * 3}<w>text{record}</w></r><?z?>")

    def rows(chunk_size):
        found = {}
        sink = lambda table, frame: found.setdefault(table, []).extend(frame.to_dicts())  # noqa: E731
        flattener = Flattener(Schema(SPEC), Extensions.of(SPEC), sink, chunk_size=chunk_size)
        flattener.flatten([local_file(bench.inbox / "a.xml")])
        return found

    whole = rows(2**16)
    assert [row["t"] for row in whole["o"]] == ["año €x"] * 3
    for chunk_size in (1, 2, 3, 7, 50):
        assert rows(chunk_size) == whole


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16"])
@pytest.mark.parametrize(
    "prolog", ["", "<!--a--><?b c?>", f"<!DOCTYPE r><!--{'a' * 2**17}-->"], ids=len
)
def test_a_document_of_many_chunks_keeps_its_prolog(bench, encoding, prolog):
    declaration = '<?xml version="1.0" encoding="latin1"?>' * (encoding == "latin-1")
    document = f"{declaration}{prolog}<r>{'<o><t>é</t></o><!---->' * 9000}</r>"
    bench.run(SPEC, document.encode(encoding))
    assert bench.column("o", "t") == ["é"] * 9000
    assert canonical(bench.rebuilt()["a.xml"]) == canonical(document.removeprefix(declaration))


def test_a_column_is_right_in_a_long_first_line(bench):
    document = f"<r>{'<o/>' * 50_000}<o></x></r>"
    with pytest.raises(etree.XMLSyntaxError) as plain:
        etree.fromstring(document)
    (failed,) = bench.run(SPEC, document).failed
    assert f"at column {plain.value.position[1]}:" in failed.cause


HELD_ELEMENTS = """
import resource, sys
from pathlib import Path
from tests.workbench import canonical, many, spec_of
from treespec_core.flatten import flattener as files
from treespec_core.sources.storage import local_file
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.schema import Schema

files.FLUSH_BYTES = 2**18
root = {"table": "r", "fields": {}, "children": {"o": many("o", "w/o")}}
spec = spec_of({"r": root, "o": {"table": "o", "fields": {"t": "t"}}}, unmapped="drop")
for path in sys.argv[1:]:
    flattener = files.Flattener(Schema(spec), Extensions.of(spec), lambda table, rows: None)
    (result,) = flattener.flatten([local_file(Path(path))])
    print(result.rows["o"], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in Linux's unit")
def test_records_under_a_wrapper_and_dropped_elements_are_freed_as_they_go(bench):
    def document(count):
        dropped = '<x a="1"><y>2</y></x>\n' * count
        return f"<r><w>{'<o><t>1</t></o>' * count}</w>{dropped}<bulk>{dropped}</bulk></r>"

    bench.write({"small.xml": document(30_000), "large.xml": document(300_000)})
    command = [
        sys.executable,
        "-c",
        HELD_ELEMENTS,
        bench.inbox / "small.xml",
        bench.inbox / "large.xml",
    ]
    words = subprocess.run(command, capture_output=True, check=True).stdout.split()
    _, small_kilobytes, rows, large_kilobytes = map(int, words)
    assert rows == 300_000
    # Held whole, the large document's tree would take over 400 MB.
    assert large_kilobytes - small_kilobytes < 100_000
