"""Tell the formats apart, and read every file whole before anything is stored."""

from collections.abc import Callable
from datetime import UTC, datetime, time
from functools import cache
from pathlib import Path

from compilewatch.contract.errors import UsageError
from compilewatch.store.exchange import harness, plain
from compilewatch.store.exchange.entry import Entry, Given
from compilewatch.store.exchange.sheet import read_sheet, read_text


def read_files(paths: list[Path], given: Given, say: Callable[[str], None]) -> list[Entry]:
    texts = {path: read_text(path) for path in paths}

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
