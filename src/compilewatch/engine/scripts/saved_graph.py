"""A captured graph as plain Python, for a call whose own Python cannot be saved. Its model file has a copy of this.

Each operator is a function of its own, which claims to be at the program's line that the operator came from. So Dynamo
and `diagnose` see the user's files and lines.
"""

import ast
import difflib
from dataclasses import dataclass
from typing import Any

import torch

from compilewatch.engine.scripts.saved_code import edited_text, new_module


@dataclass(frozen=True)
class SavedOperator:
    result: str
    expression: str
    uses: list[str]
    places: list[tuple[str, int]]  # files and lines, the innermost last
    depth_change: int = 0  # 1 starts a `with` block of the expression, and -1 ends the latest one


class SavedGraph(torch.nn.Module):
    """`inputs` are the variables that `forward` takes. The graph's other inputs are its `weights`."""

    def __init__(
        self,
        inputs: list[str],
        weights: dict[str, Any],
        operators: list[SavedOperator],
        returned: str,
        constants: dict[str, Any],
        texts: dict[str, str],
    ) -> None:
        super().__init__()
        self.weights = weights
        namespace = vars(new_module("graph"))
        namespace.update(constants)
        edited = {(file, line) for file, text in texts.items() for line in _edited_lines(file, text)}
        lines = [f"{name} = weights[{name!r}]" for name in weights]
        indent = ""
        for each in operators:
            if each.depth_change > 0:
                lines += [f"{indent}with {each.expression}:", f"{indent}    pass"]
            if each.depth_change:
                indent = f"{indent}    " if each.depth_change > 0 else indent[4:]
                continue
            uses, expression = ", ".join(each.uses), each.expression
            for depth, place in enumerate(reversed(each.places)):
                name = f"{each.result}_{depth}"
                _define_at(place, f"def {name}({uses}): return {expression}", namespace)
                if place in edited:  # a workaround's only edit is to run a statement eagerly
                    namespace[name] = torch.compiler.disable(namespace[name])
                expression = f"{name}({uses})"
            lines.append(f"{indent}{each.result} = {expression}")
        body = "".join(f"    {line}\n" for line in [*lines, f"return {returned}"])
        exec(compile(f"def run({', '.join(['weights', *inputs])}):\n{body}", "<saved graph>", "exec"), namespace)
        self.run = namespace["run"]

    def forward(self, *args: Any) -> Any:
        return self.run(self.weights, *args)


def _define_at(place: tuple[str, int], source: str, namespace: dict[str, Any]) -> None:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        vars(node).update(lineno=place[1], end_lineno=place[1], col_offset=-1, end_col_offset=-1)  # -1 is "unknown"
    exec(compile(tree, place[0], "exec"), namespace)


def _edited_lines(file: str, text: str) -> set[int]:
    """Return all the lines of the statements that a workaround has changed."""
    if not (edited := edited_text(file, text)):
        return set()
    edits = difflib.SequenceMatcher(None, text.split("\n"), edited.split("\n"), autojunk=False).get_opcodes()
    changed = {line + 1 for tag, start, end, *_ in edits if tag != "equal" for line in range(start, end)}
    lines = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.stmt) and not hasattr(node, "body"):
            own = set(range(node.lineno, (node.end_lineno or node.lineno) + 1))
            if own & changed:
                lines |= own
    return lines
