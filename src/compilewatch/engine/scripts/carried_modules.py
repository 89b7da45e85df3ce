"""Import the user's modules from the text that a repro script carries. It is copied into the scripts."""

import linecache
import sys
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import Any

from compilewatch.engine.subjects.user_code import build_from_module, run_module


class CarriedModules(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Serves modules as if their files were in the working folder, which is where a model then looks for its data."""

    def __init__(self, paths: dict[str, str], texts: dict[str, str]) -> None:
        self._files = {name: str(Path(path).absolute()) for name, path in paths.items()}
        self._texts = {str(Path(path).absolute()): text for path, text in texts.items()}

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        sys.path.append(str(Path.cwd()))  # for the modules that could not be carried
        for file, text in self._texts.items():  # tracebacks and Triton read source from here
            linecache.cache[file] = (len(text), None, text.splitlines(True), file)

    def build(self, target: str, attribute: str | None, batch_size: int | None, **_: Any) -> tuple[Any, ...]:
        """Build the model of a model file, whose module name is `target`."""
        spec = self.find_spec(target)
        assert spec
        return build_from_module(run_module(spec), attribute, batch_size)

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if fullname in self._files:
            return spec_from_file_location(fullname, self._files[fullname], loader=self)
        is_folder = any(name.startswith(f"{fullname}.") for name in self._files)  # one without an __init__.py
        return ModuleSpec(fullname, None, is_package=True) if is_folder else None

    def get_filename(self, fullname: str) -> str:
        return self._files[fullname]

    def get_data(self, path: str) -> bytes:
        return self._texts[path].encode() if path in self._texts else Path(path).read_bytes()

    def get_code(self, fullname: str) -> CodeType:
        """Compile the text, and not its bytes, because the file may declare an encoding other than UTF-8."""
        return compile(self._texts[self._files[fullname]], self._files[fullname], "exec", dont_inherit=True)
