"""Where a project's config, code and results are."""

from dataclasses import dataclass
from pathlib import Path

from compilewatch.contract.home import Home


@dataclass(frozen=True)
class Project:
    folder: Path
    config_file: Path | None
    home: Home
