"""Rules of the source's layout that import-linter cannot check."""

import ast
import os
import sys
from pathlib import Path

import torch

import compilewatch

PACKAGE = Path(compilewatch.__file__).parent
PRIVATE_MEMBERS = {*dir(torch.Tensor), *dir(torch.nn.Module()), "_orig_mod"}


def nodes_in(*folders):
    for path in (path for folder in folders for path in (PACKAGE / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            yield os.path.relpath(path, PACKAGE), node


def imported_by(node):
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{each.name}" for each in node.names]
    return [each.name for each in node.names] if isinstance(node, ast.Import) else []


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def uses_private_torch(node):
    if isinstance(node, ast.Attribute) and is_private(node.attr):
        owner = ast.unparse(node.value)
        return owner.partition(".")[0] == "torch" or (owner != "self" and node.attr in PRIVATE_MEMBERS)
    return any(name.startswith("torch.") and any(map(is_private, name.split("."))) for name in imported_by(node))


def test_every_private_torch_api_is_in_internals():
    """So that an upgrade of torch has one place to break. The exporters' cases are test programs, and may use any."""
    allowed = ("engine/internals/", "stages/exporters/cases/")
    found = [(path, node) for path, node in nodes_in("engine", "stages") if uses_private_torch(node)]
    assert [f"{path}:{node.lineno}: {ast.unparse(node)}" for path, node in found if not path.startswith(allowed)] == []


def test_the_engine_imports_only_torch_and_the_standard_library():
    """`generate` imports transformers only to run a model of that library."""
    allowed = {*sys.stdlib_module_names, "torch", "compilewatch"}
    imports = {(path, name.partition(".")[0]) for path, node in nodes_in("engine") for name in imported_by(node)}
    others = {
        (path, name) for path, name in imports if name not in allowed and not path.startswith("engine/internals/")
    }
    assert others == {("engine/subjects/workloads/generate.py", "transformers")}
