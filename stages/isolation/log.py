"""Collect what a case prints."""

import os
from pathlib import Path

from compilewatch.contract import limits
from compilewatch.contract.secrets import redact

_KEPT_AT_EACH_END = limits.LOG_BYTES // 2


class CaseLog:
    """A case's standard output and error. Of a long log, only the start and the end are kept."""

    def __init__(self) -> None:
        self._text = bytearray()
        self._dropped_bytes = 0

    def add(self, chunk: bytes) -> None:
        self._text += chunk
        if (excess := len(self._text) - 2 * _KEPT_AT_EACH_END) > 0:
            del self._text[_KEPT_AT_EACH_END : _KEPT_AT_EACH_END + excess]
            self._dropped_bytes += excess

    def save(self, path: Path) -> bool:
        """Write the log with its secrets removed. Return False, and write nothing, if it is empty."""
        if not self._text:
            return False
        marker = f"\n[{self._dropped_bytes:,} bytes left out]\n".encode() if self._dropped_bytes else b""
        text = (self._text[:_KEPT_AT_EACH_END] + marker + self._text[_KEPT_AT_EACH_END:]).decode(errors="replace")
        path.write_text(redact(text, os.environ), encoding="utf-8")
        return True
