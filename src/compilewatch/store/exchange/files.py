"""Tell the formats apart, and read every file whole before anything is stored."""

from collections.abc import Callable
from datetime import UTC, datetime, time
from functools import cache
from pathlib import Path

from compilewatch.contract import limits
from compilewatch.contract.errors import UsageError
from compilewatch.store.exchange import harness, plain
from compilewatch.store.exchange.entry import Entry, Given
from compilewatch.store.exchange.sheet import decoded, read_sheet


def read_files(paths: list[Path], given: Given, say: Callable[[str], None]) -> list[Entry]:
    texts, room = {}, limits.IMPORT_BYTES
    for path in paths:
        data = _bytes_of(path, room)
        texts[path], room = decoded(path, data), room - len(data)

    @cache
    def harness_date() -> datetime:
        if given.date:
            return given.date
        day = datetime.fromtimestamp(max(path.stat().st_mtime for path in paths), UTC).date()
        say(f"The harness's files hold no date. Taking {day}, when they were last written; --date sets another.")
        return datetime.combine(day, time(), UTC)

    entries: list[Entry] = []
    for path, text in texts.items():
        before = len(entries)
        if text.lstrip().startswith("{"):
            entries += harness.json_entries(path, text, given, harness_date())
        elif set(plain.HEADER) <= set((sheet := read_sheet(path, text, [plain.HEADER, harness.HEADER])).columns):
            entries += plain.entries(path, sheet, given)
        else:
            entries += harness.csv_entries(path, sheet, given, harness_date())
        if len(entries) == before:
            raise UsageError(f"{path} has a header and no values. Nothing was imported.")
    return entries


def _bytes_of(path: Path, room: int) -> bytes:
    try:
        with path.open("rb") as file:  # a pipe has no size to ask for
            if path.stat().st_size <= room and len(data := file.read(room + 1)) <= room:
                return data
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Nothing was imported.") from error
    raise UsageError(
        f"With {path}, the files pass the {limits.IMPORT_BYTES >> 20} MB that one import may have. "
        "Import them in parts. Nothing was imported."
    )
