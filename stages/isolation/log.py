"""Collect what a case prints."""

import re
from pathlib import Path

from compilewatch.contract import limits
from compilewatch.engine.secrets.masking import Secrets

_KEPT_AT_EACH_END = limits.LOG_BYTES // 2
_CUT_WORD = re.compile(rb"\S{0,256}")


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

    def save(self, path: Path, secrets: Secrets) -> bool:
        """Write the log with its secrets removed. Return False, and write nothing, if it is empty."""
        if not self._text:
            return False
        text = bytes(self._text)
        if self._dropped_bytes:  # the words at the cut go too, since a part of a secret would not be recognized
            start, end = text[:_KEPT_AT_EACH_END], text[_KEPT_AT_EACH_END:]
            marker = f"\n[{self._dropped_bytes:,} bytes left out]\n".encode()
            text = _without_first_word(start[::-1])[::-1] + marker + _without_first_word(end)
        path.write_text(secrets.mask(text.decode(errors="replace")), encoding="utf-8")
        return True


def _without_first_word(text: bytes) -> bytes:
    return _CUT_WORD.sub(b"", text, count=1)
