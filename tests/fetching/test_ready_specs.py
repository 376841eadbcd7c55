"""The ready specs' URLs, switched on as their comments say, against a local server."""

import gzip
import re
import shutil

from tests.workbench import EXAMPLES
from treespec_core import TreeSpec, open_store, run


def switched_on(name, site):
    spec = shutil.copytree(EXAMPLES / name, site.folder / name) / "spec.yaml"
    assert TreeSpec.from_yaml(spec).fetch is None
    text = re.sub(r"(?m)^# (?=fetch:|  )", "", spec.read_text())
    text = re.sub(r"(?m)^  source: .*\n", "", text)
    spec.write_text(re.sub(r"https://[\w.]+", site.web.url, text))
    return spec


def test_tenders(site, web):
    folder = "/sindicacion/sindicacion_1044"
    names = ["PlataformasAgregadasSinMenores.atom", "february.atom", "january.atom"]
    pages = sorted((EXAMPLES / "tenders/pages").iterdir(), reverse=True)
    for name, older, page in zip(names, [*names[1:], None], pages, strict=True):
        link = f'<link rel="next" href="{older}"/>' if older else ""
        web.files[f"{folder}/{name}"] = page.read_text().replace("</feed>", f"{link}</feed>")
    report = run(switched_on("tenders", site), site.out)
    assert (report.ok, len(report.fetched.files), report.flattened) == (True, 3, 3)


def test_pubmed(site, web):
    samples = sorted((EXAMPLES / "pubmed/data").iterdir())
    for n, (folder, sample) in enumerate(zip(["baseline", "updatefiles"], samples, strict=True)):
        name = f"pubmed25n{n:04}.xml.gz"
        links = (f'<a href="{each}">{each}</a>' for each in ("README.txt", name, f"{name}.md5"))
        web.files[f"/pubmed/{folder}/"] = "".join(links)
        web.files[f"/pubmed/{folder}/{name}"] = gzip.compress(sample.read_bytes())
    report = run(switched_on("pubmed", site), site.out)
    assert (report.ok, report.fetched.requests) == (True, 4)
    titles = open_store(site.out).table("citations").collect()["title"]
    assert sorted(titles) == ["Sleep in Apis mellifera workers.", "Tea before bed."]
