"""The SQL that makes a table agree with its staged rows, and touches no other row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from treespec_core.load.databases.constraints import Key
from treespec_core.load.identifiers import quote, quote_all
from treespec_core.load.interface import DELETED, INSERTED, UPDATED
from treespec_core.spec.columns import KEY


@dataclass(frozen=True)
class Merge:
    target: str
    staged: str
    """The table of rows that are new or may have changed."""
    gone: str
    """The table of keys that are gone, each with the `successor` that takes its row, if any."""
    columns: Sequence[str]
    abandoned: Sequence[str]

    def find_gone(self) -> str:
        """Notes every key that is not staged. It is for a table whose rows are all staged."""
        return (
            f"INSERT INTO {self.gone} ({KEY}) SELECT {KEY} FROM {self.target} t"
            f" WHERE NOT EXISTS (SELECT 1 FROM {self.staged} s WHERE s.{KEY} = t.{KEY})"
        )

    def find_successors(self, values: Sequence[str], order: str = KEY) -> str:
        """Pairs rows that go with new rows that have the same `values`, which are SQL."""
        text = f"md5(CAST(ROW({', '.join(values)}) AS text))"
        ranked = f"SELECT {KEY}, {text} AS digest"
        ranked += f", row_number() OVER (PARTITION BY {text} ORDER BY {order}) AS place"
        going = f"SELECT {KEY} FROM {self.gone} WHERE successor IS NULL"
        coming = f"{self._is_new} AND {self._succeeds_none}"
        # Grouped and not joined: the planner expects one new row, and would loop over both sides.
        return (
            f"UPDATE {self.gone} g SET successor = pairs.coming FROM ("
            f"SELECT min({KEY}) FILTER (WHERE goes) AS going,"
            f" min({KEY}) FILTER (WHERE NOT goes) AS coming FROM ("
            f"{ranked}, true AS goes FROM {self.target} WHERE {KEY} IN ({going}) UNION ALL"
            f" {ranked}, false FROM {self.staged} s WHERE {coming}"
            f") both_sides GROUP BY digest, place HAVING count(*) = 2"
            f") pairs WHERE g.{KEY} = pairs.going"
        )

    def differences(self) -> str:
        """Returns a query that tells for each column whether it differs in any row that stays."""
        tests = (f"bool_or({self._differs(name)})" for name in self.written)
        return f"SELECT {', '.join(tests)} FROM {self.target} t JOIN {self.staged} s USING ({KEY})"

    def collisions(self, key: Key) -> str:
        """Returns a query that finds a row if a unique key may break, at the end or on the way."""
        equal = " AND ".join(f"s.{quote(name)} = t.{quote(name)}" for name in key.columns)
        return (
            f"SELECT 1 FROM {self.staged} s JOIN {self.target} t ON {equal} AND s.{KEY} != t.{KEY}"
            f" WHERE NOT EXISTS (SELECT 1 FROM {self.gone} g WHERE g.{KEY} = t.{KEY})"
            f" UNION ALL {key.breaches(lambda _: self.staged)}"
        )

    def statements(self, differing: Sequence[str], successors: bool) -> Iterator[tuple[str, str]]:
        """Yields each statement, after the statistic that counts its rows."""
        is_gone = f"t.{KEY} = g.{KEY}"
        yield (
            DELETED,
            f"DELETE FROM {self.target} t USING {self.gone} g"
            f" WHERE {is_gone} AND g.successor IS NULL",
        )
        if successors:
            yield (
                UPDATED,
                f"UPDATE {self.target} t SET {self._assignments(self.written)} FROM {self.gone} g"
                f" JOIN {self.staged} s ON s.{KEY} = g.successor WHERE {is_gone}",
            )
        if differing:
            yield (
                UPDATED,
                f"UPDATE {self.target} t SET {self._assignments(differing)} FROM {self.staged} s"
                f" WHERE t.{KEY} = s.{KEY} AND ({' OR '.join(map(self._differs, differing))})",
            )
        columns = quote_all(self.columns)
        is_new = f"{self._is_new} AND {self._succeeds_none}" if successors else self._is_new
        yield (
            INSERTED,
            f"INSERT INTO {self.target} ({columns})"
            f" SELECT {columns} FROM {self.staged} s WHERE {is_new}",
        )

    @property
    def written(self) -> list[str]:
        return [*self.columns, *self.abandoned]

    @property
    def _is_new(self) -> str:
        return f"NOT EXISTS (SELECT 1 FROM {self.target} held WHERE held.{KEY} = s.{KEY})"

    @property
    def _succeeds_none(self) -> str:
        return f"NOT EXISTS (SELECT 1 FROM {self.gone} paired WHERE paired.successor = s.{KEY})"

    def _value(self, column: str) -> str:
        return "NULL" if column in self.abandoned else f"s.{quote(column)}"

    def _differs(self, column: str) -> str:
        return f"t.{quote(column)} IS DISTINCT FROM {self._value(column)}"

    def _assignments(self, columns: Sequence[str]) -> str:
        return ", ".join(f"{quote(name)} = {self._value(name)}" for name in columns)
