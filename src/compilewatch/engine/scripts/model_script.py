"""Write scripts that build a model without compilewatch: repros, and model files with a change.

Each carries a copy of the user's source, so it runs in a container or on another machine. The originals are not edited.
"""

import importlib.util
import pprint
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

from compilewatch.engine.checking.model_check import CheckSetup
from compilewatch.engine.saved_facts import SavedFacts
from compilewatch.engine.scripts.carried_modules import CarriedModules
from compilewatch.engine.scripts.copy_source import copy_source
from compilewatch.engine.subjects import user_code
from compilewatch.engine.subjects.model import Model


class ModelScript:
    """`files` has the file of each module of the user's to carry, and `folders` are added to the script's path."""

    def __init__(self, model: Model, setup: CheckSetup, files: dict[str, str], folders: list[str]) -> None:
        self.model, self.setup, self._folders = setup.checked(model), setup, folders
        self.source, files = dict(model.source), dict(files)
        self._own_folders: list[str] = []
        if self.source["kind"] == "file":
            self._own_folders, package = user_code.import_context(Path(self.source["target"]))
            self.source["target"] = user_code.module_name(package)
            files[self.source["target"]] = model.source["target"]
        self._files = {name: file for name, file in files.items() if file.endswith(".py")}
        self.left_out = [name for name in files if name not in self._files]  # they have no Python source
        self.texts = {file: importlib.util.decode_source(Path(file).read_bytes()) for file in self._files.values()}
        # Of a saved call, a workaround edits the program's files, and never the model file that we wrote.
        self.saved, self._own_texts = SavedFacts.of(model.source["target"]), dict[str, str]()
        if self.saved:
            self._own_texts, self.texts = self.texts, self.saved.texts

    def write(
        self,
        path: Path,
        heading: str,
        copied: list[Any],
        constants: str,
        ending: str,
        texts: dict[str, str] | None = None,
    ) -> None:
        """Write a script with the `copied` functions and classes, whose `ending` can call `build_original`.

        `texts` replace the files' own, which keep their paths, so that the model still finds the data beside them.
        Without them the paths are relative, and say nothing about this machine.
        """
        paths, folders = self._files, [*self._own_folders, *self._folders]
        if self.saved:
            texts = self._own_texts | (texts or {})
        if texts is None:
            paths, folders = {name: _relative_path(name, Path(file)) for name, file in paths.items()}, self._folders
            texts = {paths[name]: self.texts[file] for name, file in self._files.items()}
        is_file = self.source["kind"] == "file"
        imports, definitions = copy_source(*([] if is_file else [self.model.builder]), CarriedModules, *copied)
        quoted = "".join(f"    {file!r}: {_quote_source(text)},\n" for file, text in texts.items())
        loading = [f"sys.path += {folders}"] if folders else []
        loading += ["modules = CarriedModules(MODULES, FILES)", "modules.install()"]
        loading.append(f"build_original = {'modules.build' if is_file else 'build'}")
        blocks = [
            "\n".join(f"# {line}".rstrip() for line in heading.replace("\0", "").splitlines()),
            "\n".join(dict.fromkeys([*imports.split("\n"), "import torch"])),
            f"FILES = {{\n{quoted}}}\nMODULES = {pprint.pformat(paths, width=100)}\n{constants}",
            definitions,
            "\n".join(loading),
            ending,
        ]
        path.write_text("\n\n\n".join(blocks) + "\n", encoding="utf-8")

    def write_model_file(
        self, path: Path, texts: dict[str, str], heading: str = "", before: str = "", after: str = ""
    ) -> Model:
        """Write a file for --model, and return its model. It runs `before` once, and `after` on each built `model`."""
        settings = self.setup.model
        arguments = f"**SOURCE, batch_size=batch_size, trains={settings.trains}, device={settings.device!r}"
        body = [f"model, args, kwargs, hooks = build_original({arguments})", "globals().update(hooks)"]
        if self.saved:  # building it applies the program's settings, which `before` may change
            before, after = "", f"{before}\n{after}".strip()
        body += [*after.splitlines(), "return model, args, kwargs"]
        build = f"def build(batch_size={settings.batch_size}):\n" + textwrap.indent("\n".join(body), "    ")
        self.write(
            path, heading, [], f"SOURCE = {pprint.pformat(self.source)}", f"{before}\n\n\n{build}".lstrip(), texts
        )
        source = {"kind": "file", "target": str(path), "attribute": None}
        return replace(self.model, builder=f"{user_code.__name__}:build", source=source)


def _relative_path(name: str, file: Path) -> str:
    """Return a module's path from the working folder, or else from the folder that it was imported from."""
    if file.is_relative_to(Path.cwd()) and ".." not in file.parts:
        return str(file.relative_to(Path.cwd()))
    packages = name.split(".") if file.stem == "__init__" else name.split(".")[:-1]
    return str(Path(*packages, file.name))


def _quote_source(text: str) -> str:
    """Return a string literal in which source code stays readable, if its own quotes allow that."""
    quotes = next((each for each in ("'''", '"""') if each not in text), None)
    return f"r{quotes}{text.removesuffix(chr(10))}\n{quotes}" if quotes else repr(text)
