"""Going on without notes of which both copies are lost."""

from collections.abc import Collection

from treespec_core.store.blobs import Blob
from treespec_core.store.state import HISTORY, StoreState, Version, Versions
from treespec_core.store.transaction import Transaction


def drop_lost_notes(work: Transaction, lost: Collection[Blob]) -> None:
    """Commits a state without them. The list of erased records stays, since it must hold."""

    def change(state: StoreState) -> None:
        state.ledger = [page for page in state.ledger if page not in lost]
        state.plans = {name: plan for name, plan in state.plans.items() if plan not in lost}
        state.archives = None if state.archives in lost else state.archives
        state.inference = None if state.inference in lost else state.inference
        for version in state.versions():
            version.results = {n: r for n, r in version.results.items() if r.blob not in lost}
            if any(blob in lost for blob in version.changes or ()):
                version.changes = None
        if state.published and (gone := next((p for p in state.history if p in lost), None)):
            pages = [page for page in state.history if page not in lost]
            known = {each.number: each for each in HISTORY.read(work.blobs, pages).versions}
            earlier = (
                known.get(n) or Version(n, "", gone) for n in range(1, state.published.number)
            )
            state.history = [work.notes(Versions([*earlier, state.published]))]
            work.blobs.medium.delete(gone.names)

    work.commit(change)
