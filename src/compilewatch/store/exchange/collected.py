"""Hold all the rows of an import in little memory: about 40 bytes for a row with one value."""

import unicodedata
from array import array
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

from compilewatch.contract import limits
from compilewatch.contract.errors import UsageError
from compilewatch.store.exchange.rows import CaseFacts, ImportedRow, RunKey

T = TypeVar("T", bound=Hashable)
_FIELDS = 5  # the numbers that stand for one row


class _Numbering(Generic[T]):
    """Gives each distinct thing a number, which is its index in `things`."""

    def __init__(self) -> None:
        self.things: list[T] = []
        self._numbers: dict[T, int] = {}

    def number(self, thing: T) -> int:
        if (number := self._numbers.setdefault(thing, len(self.things))) == len(self.things):
            self.things.append(thing)
        return number


class CollectedRows:
    """Rows, in the order in which they were added. All that repeats from row to row is stored once."""

    def __init__(self) -> None:
        self._origins = _Numbering[tuple[Path, RunKey, str | None]]()
        self._facts = _Numbering[CaseFacts]()
        self._metrics = _Numbering[tuple[str, ...]]()
        self._fields, self._values = array("I"), array("d")
        self._by_run: dict[RunKey, array[int]] = {}
        self._cases: set[tuple[str, ...]] = set()

    def __len__(self) -> int:
        return len(self._fields) // _FIELDS

    def __iter__(self) -> Iterator[ImportedRow]:
        return map(self._row, range(0, len(self._fields), _FIELDS))

    @property
    def runs(self) -> list[RunKey]:
        return list(self._by_run)

    @property
    def facts(self) -> list[CaseFacts]:
        return self._facts.things

    def of_run(self, run: RunKey) -> Iterator[ImportedRow]:
        return map(self._row, self._by_run[run])

    def extend(self, rows: Iterable[ImportedRow]) -> None:
        """Add rows. Raise a UsageError as soon as they have too many runs or cases."""
        for path, line, run, torch_version, facts, measures in rows:
            if run not in self._by_run:
                refuse_many_runs(len(self._by_run) + 1)
                self._by_run[run] = array("I")
            self._by_run[run].append(len(self._fields))
            known = len(self._facts.things)
            if (facts_number := self._facts.number(facts)) == known:
                self._count_case(facts)
            origin, metrics = self._origins.number((path, run, torch_version)), self._metrics.number(tuple(measures))
            self._fields.extend((line, origin, facts_number, metrics, len(self._values)))
            self._values.extend(measures.values())

    def join_spellings(self) -> list[str]:
        """Join model names that look the same, and return them. macOS may write an accent as a character of its own."""
        spellings: dict[str, set[str]] = {}
        for facts in self.facts:
            spellings.setdefault(unicodedata.normalize("NFC", facts.model), set()).add(facts.model)
        usual = {name: composed for composed, names in spellings.items() if len(names) > 1 for name in names}
        self.facts[:] = [facts._replace(model=usual.get(facts.model, facts.model)) for facts in self.facts]
        return sorted(set(usual.values()))

    def _count_case(self, facts: CaseFacts) -> None:
        self._cases.add(facts.identity)
        if len(self._cases) > limits.CASES:
            raise UsageError(
                f"The files hold more than {limits.CASES:,} cases, one for each model, mode, dtype and variant. "
                "Import them in parts. Nothing was imported."
            )

    def _row(self, start: int) -> ImportedRow:
        line, origin, facts, metrics, first_value = self._fields[start : start + _FIELDS]
        path, run, torch_version = self._origins.things[origin]
        names = self._metrics.things[metrics]
        measures = dict(zip(names, self._values[first_value : first_value + len(names)], strict=True))
        return ImportedRow(path, line, run, torch_version, self._facts.things[facts], measures)


def refuse_many_runs(count: int) -> None:
    if count > limits.IMPORTED_RUNS:
        raise UsageError(
            f"The files hold at least {count:,} runs, one for each date and time, and the limit is "
            f"{limits.IMPORTED_RUNS:,}. Give the rows of one run the same time, or import it in parts. "
            "Nothing was imported."
        )
