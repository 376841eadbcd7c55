import zipfile
from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

from polars.testing import assert_frame_equal

from treespec_core import TreeSpec, open_store, run
from treespec_core.spec.imports import import_object
from treespec_dagster import DagsterPipelineRunner

EXAMPLE = Path(__file__).parents[2] / "examples/tenders"
TOTALS = "awards_by_buyer_and_month"


def pages(folder):
    for path in sorted(folder.iterdir()):
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                yield from map(archive.read, sorted(archive.namelist()))
        else:
            yield path.read_bytes()


def text(element, path):
    return element.findtext("/".join(f"{{*}}{name}" for name in path.split("/")), "").strip()


def totals_without_treespec(folder, minimum):
    versions, notices = defaultdict(list), defaultdict(list)
    for feed in map(ElementTree.fromstring, pages(folder)):
        for entry in feed.iterfind("{*}entry"):
            updated = datetime.fromisoformat(text(entry, "updated")).astimezone(UTC)
            versions[text(entry, "id")].append((updated, entry.find("{*}ContractFolderStatus")))
        for notice in feed.iterfind("{*}deleted-entry"):
            notices[notice.get("ref")].append(datetime.fromisoformat(notice.get("when")))

    amounts = defaultdict(list)
    for tender_id, copies in versions.items():
        updated, tender = max(reversed(copies), key=lambda copy: copy[0])
        if any(when >= updated for when in notices[tender_id]):
            continue
        buyer = text(tender, "LocatedContractingParty/Party/PartyName/Name")
        parent = text(tender, "LocatedContractingParty/ParentLocatedParty/PartyName/Name") or None
        for result in tender.iterfind("{*}TenderResult"):
            amount = text(result, "AwardedTenderedProject/LegalMonetaryTotal/TaxExclusiveAmount")
            awarded = text(result, "ResultCode") in {"1", "2", "8", "9", "11"}
            if awarded and amount and Decimal(amount) >= minimum:
                month = (text(result, "AwardDate") or updated.isoformat())[:7]
                amounts[parent, buyer, f"{month}-01"].append(Decimal(amount))
    return {key: (len(awards), sum(awards)) for key, awards in amounts.items()}


def check_both_runners(folder, out, minimum):
    spec, params = TreeSpec.from_yaml(EXAMPLE / "spec.yaml"), {"min_amount": minimum}
    run(spec, out, source=str(folder / "*"), workers=1, params=params)
    store = open_store(out)
    local = store.derived_tables()[TOTALS].collect()
    pipeline = import_object(spec.pipeline, spec.folder)
    results = DagsterPipelineRunner().run(pipeline, params, tables=store.tables())

    assert_frame_equal(results[TOTALS].output, local)
    totals = {(*buyer, str(month)): (n, amount) for *buyer, month, n, amount in local.rows()}
    assert totals
    assert totals == totals_without_treespec(folder, minimum)


def test_the_example_pages(tmp_path):
    check_both_runners(EXAMPLE / "pages", tmp_path / "store", 0)


def test_the_public_pages(corpus, tmp_path):
    check_both_runners(corpus / "placsp", tmp_path / "store", 50_000)
