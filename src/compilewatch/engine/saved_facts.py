"""What is known about a saved call without loading it, which would run the user's code."""

import json
import linecache
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from compilewatch.contract.names import Status

_FILE = "call.json"
MODEL_FILE_ENDING = "_call.py"


@dataclass(frozen=True)
class SavedFacts:
    status: Status  # how the call failed in the program
    torch_version: str
    file: str | None  # where the program defines or compiles the function
    line: int | None
    is_graph: bool  # whether one captured graph was saved, and not the function's Python
    texts: dict[str, str]  # the user's source files, as they were then
    changes: list[str]  # the path of each value that was different in an earlier call
    inductor_options: dict[str, Any]  # the program's global settings of Inductor
    undoing: list[str]  # for each of its settings of the compiler, the assignment that restores the default
    cache: str | None  # the compiler's cache folder, if the program took this function's code from it

    @staticmethod
    def exist_for(model_file: str) -> bool:
        return model_file.endswith(MODEL_FILE_ENDING) and Path(model_file).with_name(_FILE).is_file()

    @classmethod
    def of(cls, model_file: str) -> "SavedFacts | None":
        """Return None for any other model. The release 0.2 saved its calls without these."""
        if not cls.exist_for(model_file):
            return None
        return cls(**json.loads(Path(model_file).with_name(_FILE).read_text(encoding="utf-8")))

    def write(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")

    def use_saved_texts(self) -> None:
        """Read source lines from the saved texts. The files may have been edited, or be outside of a container."""
        for file, text in self.texts.items():
            linecache.cache[file] = (len(text), None, text.splitlines(True), file)
