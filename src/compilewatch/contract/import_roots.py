"""Find the folder from which a user's file is imported, and what the file imports."""

import ast
import contextlib
from pathlib import Path


def import_root(file: Path) -> Path:
    """Return the folder that holds the file's top-level package, or the file itself if it is in no package."""
    root = file.parent
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root = root.parent
    return root


def imports_in(file: Path) -> list[str]:
    """Return what a file imports, as `module` or `module:attribute`. A relative import keeps its leading dots."""
    names = []
    with contextlib.suppress(OSError, SyntaxError, ValueError):  # the case itself will report the error
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names += [f"{'.' * node.level}{node.module or ''}:{alias.name}" for alias in node.names]
    return names
