"""Read a CSV file as people save it: with any common separator, title rows and blank rows."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from compilewatch.contract.errors import UsageError
from compilewatch.progress_bar import working

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_CHARACTERS_AT_ONCE = 1 << 20
_LINE_END = re.compile(r"\r\n?|\n")
_ESCAPED_FORMULA = re.compile(r"'\s*[=+\-@]")  # our export, like spreadsheets, puts an apostrophe before such text


@dataclass(frozen=True)
class Sheet:
    """The table in a CSV file. Its rows are not kept, because they would take many times the memory of the text."""

    path: Path
    text: str
    separator: str
    columns: list[str]  # in lower case
    header_line: int

    def rows(self, activity: str = "Reading") -> Iterator[tuple[int, list[str]]]:
        """Yield the number of each row's line, and its cells: at least one for each column that has a name."""
        columns, path = self.columns, self.path
        lines = islice(_lines(self.text), self.header_line, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        needed = max(index for index, name in enumerate(columns, 1) if name)
        line, has_apostrophes = self.header_line + 1, "'" in self.text
        try:
            with working(f"{activity} {path.name!r}", self.text.count("\n") or self.text.count("\r")) as work:
                for row in reader:
                    cells = list(map(str.strip, row))
                    if any(cells) and not (_column(cells[0]) == columns[0] and [*map(_column, cells)] == columns):
                        if len(cells) != needed and (len(cells) < needed or any(cells[needed:])):
                            raise self._wrong_length(line, needed, len(cells))
                        if has_apostrophes:
                            cells = [cell[1:] if _ESCAPED_FORMULA.match(cell) else cell for cell in cells]
                        yield line, cells
                    line = self.header_line + reader.line_num + 1
                    work.reach(line)
        except csv.Error as error:
            raise line_error(path, line, f"the quotes do not pair up ({error})") from error

    def _wrong_length(self, line: int, needed: int, found: int) -> UsageError:
        hint = ". A decimal comma needs quotes" if self.separator == "," and found > needed else ""
        return line_error(self.path, line, f"the header has {needed} cells and this row has {found}{hint}")


def line_error(path: Path, line: int, cause: object) -> UsageError:
    """Return the error for a fault in one line of an imported file."""
    end = "" if str(cause).endswith("?") else "."
    return UsageError(f"{path}, line {line}: {cause}{end} Nothing was imported.")


def decode_text(path: Path, data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1")):
        raise line_error(path, 1, "this is a workbook, an archive or Parquet, not text. Save it as CSV")
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8 or UTF-16
    except UnicodeDecodeError as error:
        # Guessing the code page could change a model's name, and with it its history.
        line = error.object[: error.start].count(b"\n") + 1
        raise line_error(path, line, "this is not UTF-8. Save the file as CSV UTF-8") from error


def read_sheet(path: Path, text: str, headers: Sequence[Sequence[str]]) -> Sheet:
    """Return the table. Its header is the first row that has all the columns of one of `headers`."""
    for number, line in enumerate(islice(_lines(text), _MAX_TITLE_LINES), 1):
        for separator in _SEPARATORS:
            columns = [_column(cell) for cell in line.split(separator)]
            if any(set(header) <= set(columns) for header in headers):
                if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
                    raise line_error(path, number, f"the column {twice[0]!r} appears twice")
                return Sheet(path, text, separator, columns, number)
    wanted = " or ".join(",".join(header) for header in headers)
    raise line_error(path, 1, f"found no header with the columns {wanted}" if text.strip() else "the file is empty")


def _column(cell: str) -> str:
    return cell.strip().strip('"\ufeff').strip().lower().replace(" ", "_")


def _lines(text: str) -> Iterator[str]:
    """Yield the lines with their ends. StringIO takes four bytes for each character, so it gets a part at a time."""
    start = 0
    while start < len(text):
        found = _LINE_END.search(text, start + _CHARACTERS_AT_ONCE)
        end = found.end() if found else len(text)
        yield from io.StringIO(text[start:end], newline="")
        start = end
