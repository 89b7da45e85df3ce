"""Hash the user's own modules, so that a regression can say whether the program was edited."""

import contextlib
import hashlib
import sys
from pathlib import Path

from compilewatch.engine.origins import Origin, module_files, origin_of_file

# Inductor's generated modules, and our own, can lie outside site-packages.
_NEVER_THE_USERS = ("torch", "compilewatch")


class SourceHasher:
    """Reads each module's file once."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def new_hashes(self) -> list[str]:
        """Return a hash for each of the user's modules that has been imported since the last call."""
        names, hashes = list(sys.modules.copy().keys() - self._seen), []
        self._seen.update(names)
        for name, file in module_files(names).items():
            if name.partition(".")[0] not in _NEVER_THE_USERS and origin_of_file(file) is Origin.USER:
                with contextlib.suppress(OSError):  # such as `<stdin>`, or a file that has since been deleted
                    hashes.append(hashlib.sha256(Path(file).read_bytes()).hexdigest())
        return hashes
