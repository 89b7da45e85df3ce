"""A case's output: bounded, and free of tokens."""

import os
from pathlib import Path

from compilewatch.contract import limits
from compilewatch.contract.secrets import redact

_KEPT_AT_EACH_END = limits.LOG_BYTES // 2


class Log:
    def __init__(self) -> None:
        self._text = bytearray()
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        self._text += chunk
        if (excess := len(self._text) - 2 * _KEPT_AT_EACH_END) > 0:
            del self._text[_KEPT_AT_EACH_END : _KEPT_AT_EACH_END + excess]
            self._dropped += excess

    def save(self, path: Path) -> bool:
        """False when there was nothing to save."""
        if not self._text:
            return False
        gap = f"\n[{self._dropped:,} bytes left out]\n".encode() if self._dropped else b""
        text = (self._text[:_KEPT_AT_EACH_END] + gap + self._text[_KEPT_AT_EACH_END:]).decode(errors="replace")
        path.write_text(redact(text, os.environ), encoding="utf-8")
        return True
