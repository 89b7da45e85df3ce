"""Copy functions and classes of ours into a script, together with the definitions that they use.

A repro script thus runs the same code as the check did, without importing compilewatch. The copies share one namespace,
so code that is copied must keep three rules:

- Import our functions and classes by name: `from ...tensors import move_to`, and not `from ... import tensors`.
- Use names from the contract only in type annotations. They are left out.
- Give each top-level definition a name that no other copied one has.
"""

import ast
import importlib.util
from pathlib import Path
from typing import Any


def copy_source(*definitions: Any) -> tuple[str, str]:
    """Return the import statements that these functions and classes need, and their source in dependency order.

    One that is given as "module:name" is read without importing its module, which might initialize a GPU.
    """
    imports: set[str] = set()
    sources: list[str] = []
    visited: set[tuple[str, str]] = set()

    def visit(module: str, name: str) -> None:
        if (module, name) in visited or not module.startswith(("compilewatch.engine.", "compilewatch.stages.")):
            return
        visited.add((module, name))
        lines = _source_of(module).splitlines()
        for statement in ast.parse("\n".join(lines)).body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                origin = getattr(statement, "module", "")
                for alias in (each for each in statement.names if (each.asname or each.name.split(".")[0]) == name):
                    if origin.startswith("compilewatch."):
                        visit(origin, alias.name)
                    else:
                        imports.add(f"{f'from {origin} ' if origin else ''}import {ast.unparse(alias)}")
            elif _defines(statement, name):
                for used in (node.id for node in ast.walk(statement) if isinstance(node, ast.Name)):
                    visit(module, used)
                first_line = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
                sources.append("\n".join(lines[first_line - 1 : statement.end_lineno]))

    for definition in definitions:
        if isinstance(definition, str):
            visit(*definition.split(":"))
        else:
            visit(definition.__module__, definition.__name__)
    return "\n".join(["from __future__ import annotations\n", *sorted(imports)]), "\n\n\n".join(dict.fromkeys(sources))


def _source_of(module: str) -> str:
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    return Path(spec.origin).read_text(encoding="utf-8")


def _defines(statement: ast.stmt, name: str) -> bool:
    """Return whether the statement is a `def`, a `class` or an assignment of that name."""
    targets = getattr(statement, "targets", [getattr(statement, "target", None)])
    assigned = (node for target in targets if target for node in ast.walk(target))
    return name in (getattr(statement, "name", None), *(getattr(node, "id", None) for node in assigned))
