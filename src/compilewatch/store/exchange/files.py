"""Read the files of an import, and pass each to the reader for its format."""

from collections.abc import Callable
from datetime import UTC, datetime, time
from functools import cache
from pathlib import Path

from compilewatch.contract import limits
from compilewatch.contract.errors import UsageError
from compilewatch.store.exchange import harness, plain
from compilewatch.store.exchange.collected import CollectedRows
from compilewatch.store.exchange.context import FileContext
from compilewatch.store.exchange.results_file import ResultsFile
from compilewatch.store.exchange.rows import ImportOptions
from compilewatch.store.exchange.sheet import decode_text, read_sheet

_MAX_NOTES_PER_FILE = 12


def read_texts(paths: list[Path]) -> dict[Path, str]:
    """Return each file's text, or raise a UsageError."""
    texts, bytes_left = {}, limits.IMPORT_BYTES
    for path in paths:
        data = _read_bytes(path, bytes_left)
        texts[path], bytes_left = _decode(path, data), bytes_left - len(data)
    return texts


def read_rows(texts: dict[Path, str], options: ImportOptions, say: Callable[[str], None]) -> CollectedRows:
    """Return the rows of all the files, or raise a UsageError. `say` is told what was assumed or ignored."""

    @cache
    def last_written() -> datetime:
        day = datetime.fromtimestamp(max(path.stat().st_mtime for path in texts), UTC).date()
        say(f"The harness's files hold no date. Taking {day}, when they were last written; --date sets another.")
        return datetime.combine(day, time(), UTC)

    rows = CollectedRows()
    for path, text in texts.items():
        before, file = len(rows), FileContext(path, options)
        if text.lstrip().startswith("{"):
            rows.extend(harness.read_json_lines(file, text, last_written))
        elif set(plain.HEADER) <= set((sheet := read_sheet(path, text, [plain.HEADER, harness.HEADER])).columns):
            rows.extend(plain.read_csv(file, sheet))
        else:
            rows.extend(harness.read_csv(file, sheet, last_written))
        if len(rows) == before:
            raise UsageError(f"{path} has a header and no values. Nothing was imported.")
        for note in (notes := file.notes)[:_MAX_NOTES_PER_FILE]:
            say(f"{path}: {note}.")
        if len(notes) > _MAX_NOTES_PER_FILE:
            say(f"{path}: and {len(notes) - _MAX_NOTES_PER_FILE} more such notes.")
    if joined := rows.join_spellings():
        say(f"Some model names, such as {joined[0]}, are encoded in two ways. Each is taken as one model.")
    return rows


def _decode(path: Path, data: bytes) -> str:
    if data.startswith(ResultsFile.FIRST_BYTES):  # it may be cut off in the middle of a character
        return data.decode(errors="replace")
    return decode_text(path, data)


def _read_bytes(path: Path, bytes_left: int) -> bytes:
    try:
        with path.open("rb") as file:  # a pipe has no size to ask for
            if path.stat().st_size <= bytes_left and len(data := file.read(bytes_left + 1)) <= bytes_left:
                return data
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Nothing was imported.") from error
    raise UsageError(
        f"With {path}, the files pass the {limits.IMPORT_BYTES >> 20} MB that one import may have. "
        "Import them in parts. Nothing was imported."
    )
