"""One thing that a check saw."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]  # with a problem, a run cannot work
    seen: str
    fix: str | None = None
