"""Read numbers with a decimal point or a decimal comma. Which of the two a file uses is settled once, for all of it."""

import re
from collections.abc import Iterable
from typing import Literal

DecimalMark = Literal["point", "comma"]
# How sure we are of a decimal point from a file's separator and dates alone.
PointIs = Literal["usual", "likely", "doubtful"]

_NOT_MEASURED = {"", "-", "--", "\u2013", "\u2014", "nan", "na", "<na>", "n/a", "#n/a", "#nv", "null", "none", "\\n"}
_SYMBOLS: dict[DecimalMark, str] = {"point": ".", "comma": ","}
_PLAIN = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)  # 1,234 is a little over one, or over a thousand
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[., '\u2019\xa0\u2009\u202f])\d{3}((?P=group)\d{3})*((?!(?P=group))[.,]\d+)?", re.ASCII
)
_WHOLE = re.compile(r"[1-9]\d{0,2}", re.ASCII)
_UNGROUPED_THOUSANDS = re.compile(r"[1-9]\d{3,}([.,]\d*)?", re.ASCII)
_TO_ONES = str.maketrans("23456789", "1" * 8)


def is_not_measured(text: str) -> bool:
    return text.lower() in _NOT_MEASURED


def shape_of(text: str) -> str:
    """Return a cell with 1 for each digit but 0. That says as much about the decimal mark, and there are few shapes."""
    return text.translate(_TO_ONES)


class NumberParser:
    """Reads the numbers of one file.

    `amounts` are its cells that may have decimals, which leaves out counts. `given` is the value of --decimal.
    """

    def __init__(self, amounts: Iterable[str], point_is: PointIs, given: DecimalMark | None = None) -> None:
        cells = set(map(shape_of, amounts))
        self._given = given
        self._shown = {mark for cell in cells if (mark := _shown_mark(cell))}
        self._has_whole_numbers = any(map(_WHOLE.fullmatch, cells))
        self._mark = _SYMBOLS[given] if given else self._settle(cells, point_is)
        self.assumption: str | None = None  # how the first number with two readings was read, if the user should know

    def read(self, text: str) -> float | None:
        """Return the number, or None if nothing was measured. Raise ValueError if it could be misread."""
        if is_not_measured(text):
            return None
        if _AMBIGUOUS.fullmatch(text):
            return self._read_ambiguous(text)
        if self._given and _shown_mark(text) not in (None, self._mark):
            raise ValueError(f"{text!r} does not have the decimal {self._given} that --decimal names")
        if _PLAIN.fullmatch(text):
            return float(text.replace(",", "."))
        if grouped := _GROUPED.fullmatch(text):
            return float(text.replace(grouped["group"], "").replace(",", "."))
        raise ValueError(f"{text!r} is not a number")

    def _settle(self, cells: set[str], point_is: PointIs) -> str | None:
        """Return the decimal mark of the numbers that have two readings, or None if the file does not settle it."""
        if not self._shown:
            # Beside 987, a number such as 1.012 may well be 1012.
            return "." if point_is == "usual" or (point_is == "likely" and not self._has_whole_numbers) else None
        if len(self._shown) > 1:
            return None
        [mark] = self._shown
        if any(_AMBIGUOUS.fullmatch(cell) and cell[-4] != mark for cell in cells):
            # The other mark would have to separate thousands. It may instead be a second author's decimal mark.
            groups = {found["group"] for cell in cells if _shown_mark(cell) and (found := _GROUPED.fullmatch(cell))}
            is_odd = any(map(_UNGROUPED_THOUSANDS.fullmatch, cells)) or (mark == "," and point_is != "doubtful")
            if is_odd and not groups & set(".,"):
                return None
        return mark

    def _read_ambiguous(self, text: str) -> float:
        symbol = text[-4]
        as_decimals, as_thousands = float(text.replace(",", ".")), float(text.replace(symbol, ""))
        if self._mark is None or (symbol != self._mark and not (self._shown or self._given)):
            fix = "Give --decimal point or --decimal comma"
            if len(self._shown) > 1:
                fix = "The file uses both decimal marks: write all its numbers with one, and give it as --decimal"
            raise ValueError(
                f"in {text!r}, {symbol!r} could mark decimals or thousands: {as_decimals:g} or {as_thousands:g}. {fix}"
            )
        value = as_decimals if symbol == self._mark else as_thousands
        is_surprising = symbol != self._mark or (not self._shown and self._has_whole_numbers)
        if is_surprising and not self._given and self.assumption is None:
            self.assumption = f"read {text!r} as {value:g}, and other numbers alike. --decimal sets the decimal mark"
        return value


def _shown_mark(cell: str) -> str | None:
    """Return the decimal mark that a cell proves, if it proves one. `1.234.567` proves the comma."""
    if _AMBIGUOUS.fullmatch(cell) or not (_PLAIN.fullmatch(cell) or _GROUPED.fullmatch(cell)):
        return None
    if not (marks := [each for each in cell if each in ".,"]):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]
