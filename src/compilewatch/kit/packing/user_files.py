"""Find the user's files that a plan needs, and the libraries that they import.

The project's folder is not copied whole, because it often holds data sets, checkpoints and secrets. The files are
parsed and not run, because the host never imports torch. Only the code that building a model can reach is followed.
"""

import ast
import copy
import os
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.import_roots import import_root
from compilewatch.contract.plan import Plan
from compilewatch.contract.workloads import GENERATE, TRAIN_LOOP
from compilewatch.kit.packing.reachable_code import ModuleCode, Names
from compilewatch.planning.model_files import python_files
from compilewatch.planning.model_specs import package_root
from compilewatch.planning.plan import named_modules

_MAX_FILE_NAME_LENGTH = 255
_NEVER_COPIED = {*sys.stdlib_module_names, "torch", "compilewatch"}
# The optional functions of a model file, and the only mode that calls each, if there is one.
HOOKS = {"other_inputs": None, "loss": TRAIN_LOOP, "optimizer": TRAIN_LOOP, "batches": TRAIN_LOOP, "decode": GENERATE}


class UserFiles:
    """Follows the imports of a plan's models, kernels and backends. `add_plan` and `add_path` fill its sets."""

    def __init__(self, working_folder: Path) -> None:
        self.files: set[Path] = set()
        self.import_paths: set[Path] = set()  # the folders of editable installs, which the target does not have
        self.libraries: set[str] = set()  # the top-level modules that are imported, and are not the user's own
        self.optional_libraries: set[str] = set()  # likewise, but imported only inside a `try`
        self._working_folder = working_folder
        self._named: set[Path] = set()  # the files that the modules name anywhere, even in code that does not run
        self._code: dict[Path, ModuleCode] = {}
        self._roots: dict[Path, list[Path]] = {}  # by module: the folders that it imports from
        self._entry_points: dict[Path, set[str]] = defaultdict(set)  # by module: the names that stages use
        self._used_whole: set[Path] = set()  # the modules of which stages may use any name
        self._used = Names()  # by all the code that can run
        self._packages: set[Path] = set()

    def add_plan(self, plan: Plan) -> None:
        cases, roots = list(plan.cases.values()), [*map(normalized, plan.import_paths)]
        for case in cases:
            if Path(case.source.target).is_absolute() and case.source.kind != "program":
                file = normalized(Path(case.source.target))
                self._add_module(file, [import_root(file), file.parent, *roots])
                self._entry_points[file] |= _entry_points(case)
                if case.source.kind != "file":
                    self._used_whole.add(file)
            elif case.source.kind == "module":
                self._used.imported |= _entry_points(case)
        functions = [plan.config.exporters.converter or "", *(case.compiler.backend for case in cases)]
        self._used.imported |= {name for each in functions for name in each.partition(":")[2].split(".")}
        torchbench = {f"torchbenchmark.models.{c.source.target}" for c in cases if c.source.kind == "torchbench"}
        self._used.are_computed |= bool(torchbench)  # its base class calls the model's methods by computed names
        for name in named_modules(cases, plan.config) | torchbench:
            self._add_import(name, roots, self.libraries)
        self._follow_all()

    def add_path(self, path: Path, plan: Plan) -> None:
        """Add a file that the user names, or all the files of a folder but the hidden ones."""
        path = normalized(path)
        found = {each for each in path.rglob("*") if not _is_hidden(each.relative_to(path)) and each.is_file()}
        self.files |= found if path.is_dir() else {path}
        for file in python_files(path):
            self._add_module(file, [import_root(file), file.parent, *map(normalized, plan.import_paths)])
            self._used_whole.add(file)
        self._follow_all()

    @property
    def left_out(self) -> set[Path]:
        """The files that are named only by code that building the models does not reach."""
        return self._named - self.files

    @property
    def missing_libraries(self) -> set[str]:
        """The libraries, without the modules that `add_path` has supplied since they were imported."""
        return self.libraries - {part.removesuffix(".py") for file in self.files for part in file.parts[-2:]}

    def _add_module(self, file: Path, roots: list[Path]) -> None:
        """Add a module and its package. `roots` are the folders that it imports from."""
        if file in self._code:
            return
        self._code[file], self._roots[file] = ModuleCode(_parse(file), lambda top: _is_library(top, roots)), roots
        self.files.add(file)
        self._named |= self._files_named(file, _texts(ast.walk(self._code[file].tree)))[0]
        if (root := import_root(file)) != file.parent:
            self._add_package(root / file.relative_to(root).parts[0])
            self._add_module(_parent_package(file) or file, roots)

    def _follow_all(self) -> None:
        """Follow each module's code until nothing is added. Code that is found may use more of an earlier module."""
        before = None
        while before != (now := (len(self._code), copy.deepcopy(self._used))):
            before = now
            for file in list(self._code):
                self._follow(file)

    def _follow(self, file: Path) -> None:
        """Add the modules that a module's reachable code imports, and the files that it names."""
        used = replace(self._used, are_computed=self._used.are_computed or file in self._used_whole)
        code, roots = self._code[file], self._roots[file]
        reached = code.reach(self._entry_points[file], used)
        self._used.add(reached.names)
        texts = _texts(reached.nodes)
        files, folders = self._files_named(file, texts)
        self.files |= files
        for name, level, is_optional in _imports(code.tree, reached.nodes):
            if level:
                for found in _module_files(name, file.parents[min(level, len(file.parents)) - 1]):
                    self._add_module(found, roots)
            else:  # a folder that the module names may be one that it puts on sys.path
                self._add_import(name, [*roots, *folders], self.optional_libraries if is_optional else self.libraries)
        for text in texts:  # as in importlib.import_module("layers")
            for found in (each for root in roots for each in _module_files(text, root)):
                self._add_module(found, roots)

    def _add_package(self, folder: Path) -> None:
        """Add all of a package's code, since it may import any of it by a computed name."""
        if folder not in self._packages:
            self._packages.add(folder)
            modules = set(python_files(folder))
            self.files |= modules | {each for parent in {m.parent for m in modules} for each in parent.glob("*.so")}

    def _add_import(self, name: str, roots: list[Path], libraries: set[str]) -> None:
        if (top := name.partition(".")[0]) in _NEVER_COPIED or not top:
            return
        root = next((root for root in roots if _module_files(name, root)), None)
        if root is None and any((each / top).is_dir() for each in roots) and not package_root(top, []):
            return  # a folder without __init__.py, whose modules are imported under their own names
        if root is None:
            root = package_root(top, [])
            if root is None or _is_installed(root):
                libraries.add(top)
                return
            self.import_paths.add(root := normalized(root))
        for found in _module_files(name, root):
            self._add_module(found, [*roots, root])

    def _files_named(self, module: Path, texts: set[str]) -> tuple[set[Path], list[Path]]:
        """Return the files and the folders that a module's strings name, as in `HERE / "configs" / "net.json"`."""
        inside_project = [folder for folder in module.parents if folder.is_relative_to(self._working_folder)]
        folders = list(dict.fromkeys([module.parent, module.parent.parent, self._working_folder, *inside_project]))
        for _ in range(2):
            below = (normalized(folder / text) for folder in folders for text in sorted(texts))
            folders = list(dict.fromkeys([*folders, *filter(os.path.isdir, below)]))
        named = [folder / text for folder in folders for text in texts if not _is_hidden(Path(text))]
        named += [module.with_name(module.stem + text) for text in texts if text[0] == "." and text[1:].isalnum()]
        return {normalized(path) for path in named if os.path.isfile(path)}, folders  # noqa: PTH113  (it never raises)


def _entry_points(case: Case) -> set[str]:
    """Return the names that the stages use in a model's file."""
    hooks = {name for name, mode in HOOKS.items() if mode in (None, case.mode)}
    builders = [case.source.attribute] if case.source.attribute else ["build", "Model"]
    return {*builders, "get_inputs", "get_init_inputs", *hooks}


def _is_library(top: str, roots: list[Path]) -> bool:
    if top in _NEVER_COPIED:
        return True
    is_in_roots = any(_module_files(top, root) or (root / top).is_dir() for root in roots)
    return not is_in_roots and _is_installed(package_root(top, []))


def _is_installed(root: Path | None) -> bool:
    return root is not None and bool({"site-packages", "dist-packages"} & set(root.parts))


def _texts(nodes: Iterable[ast.AST]) -> set[str]:
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    return {text for text in constants if isinstance(text, str) and _may_be_a_path(text)}


def normalized(path: Path) -> Path:
    """Return an absolute path without `..`. Links are kept, since a model imports from the folder of its link."""
    return Path(os.path.normpath(path.absolute()))


def _parent_package(file: Path) -> Path | None:
    """Return the __init__.py that Python runs just before this module."""
    parent = (file.parent.parent if file.name == "__init__.py" else file.parent) / "__init__.py"
    return parent if parent.is_file() else None


def _module_files(name: str, root: Path) -> list[Path]:
    """Return the files in `root` that are run to import a dotted name. Its last part may be a function or class."""
    parts = [part for part in name.split(".") if part]
    if not parts or not all(part.isidentifier() for part in parts):
        return []
    stems = [root.joinpath(*parts[:count]) for count in range(1, len(parts) + 1)]
    candidates = [each for stem in stems for each in (stem / "__init__.py", stem.with_suffix(".py"))]
    return list(filter(os.path.isfile, candidates))


def _parse(file: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])  # the load stage reports it


def _imports(tree: ast.AST, nodes: Iterable[ast.AST]) -> Iterator[tuple[str, int, bool]]:
    """Yield each imported name, the number of dots before it, and whether it is inside a `try`."""
    guarded = {inner for node in ast.walk(tree) if isinstance(node, ast.Try) for inner in ast.walk(node)}
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0, node in guarded) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module or ''}.{alias.name}".removesuffix(".*") for alias in node.names)
            yield from ((name, node.level, node in guarded) for name in names)


def _may_be_a_path(text: str) -> bool:
    """An absolute path is left as it is: on a cluster, it usually leads to a shared disk."""
    return 0 < len(text) < _MAX_FILE_NAME_LENGTH and text.isprintable() and not text.startswith("/")


def _is_hidden(path: Path) -> bool:
    return any(part == "__pycache__" or (part.startswith(".") and part != "..") for part in path.parts)
