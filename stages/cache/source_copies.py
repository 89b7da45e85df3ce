"""Copy a model file's source to another folder, as a deployment would. The user's own files are never edited."""

import ast
import importlib.util
import shutil
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.engine.subjects.user_code import import_context
from compilewatch.stages.cache.deployment import CHANGE_FACTOR
from compilewatch.stages.sources.provenance import project_modules


def with_copied_source(
    case: Case, job: Job, imported: dict[str, str], folder: Path, *, change_constants: bool = False
) -> Case:
    """Return the case with its source in that folder. Return the case itself if there is nothing to copy or change."""
    if case.source.kind != "file":
        return case
    model = Path(case.source.target)
    root = Path(import_context(model)[0][0])
    files = {model, *map(Path, project_modules(imported, case, job).values())}
    files = {each for each in files if each.is_relative_to(root) and (each.suffix == ".py" or each == model)}
    _mirror(root, folder, files)
    if change_constants and not any([_change_constants(folder / each.relative_to(root)) for each in files]):  # noqa: C419
        return case
    source = case.source.model_copy(update={"target": str(folder / model.relative_to(root))})
    return case.model_copy(update={"source": source})


def _mirror(source: Path, target: Path, copied: set[Path]) -> None:
    """Copy these files, and link everything beside them, such as the model's data."""
    target.mkdir()
    for entry in source.iterdir():
        if entry in copied:
            shutil.copyfile(entry, target / entry.name)
        elif any(entry in each.parents for each in copied):
            _mirror(entry, target / entry.name, copied)
        elif entry.name != "__pycache__":
            (target / entry.name).symlink_to(entry)


def _change_constants(file: Path) -> bool:
    """Scale the floats that are written in a file, and return whether it has any. Integers may be sizes."""
    tree = ast.parse(importlib.util.decode_source(file.read_bytes()))
    constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and type(node.value) is float]
    for node in constants:
        node.value *= CHANGE_FACTOR  # type: ignore[operator]
    if is_changed := any(node.value for node in constants):
        file.write_text(ast.unparse(tree), encoding="utf-8")
    return is_changed
