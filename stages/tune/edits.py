"""Write a change to a program as lines for the user's own script."""

import ast
import copy
import linecache
import re

from compilewatch.contract.program_runs import ProgramChange
from compilewatch.contract.tuning import SAVED_CACHE
from compilewatch.engine.watch.process_log import Event

_CACHE_LINES = """\
# At the top of your script. Keep this folder between runs and machines: only the first run then compiles in full.
import os
os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.abspath("compile-cache")"""
_CAUTIONS = {"torch._inductor.config.freezing": "  # only while the weights stay as they are"}


def lines_for(candidate: str, change: ProgramChange, sites: list[Event]) -> str:
    """Return Python in parts. A comment before each says where it goes."""
    if candidate == SAVED_CACHE:
        return _CACHE_LINES
    parts = [_edited(site, change) for site in sites]
    if change.settings:
        imports = [f"import {module}" for module in sorted({name.rpartition(".")[0] for name in change.settings})]
        settings = [f"{name} = {value!r}{_CAUTIONS.get(name, '')}" for name, value in change.settings.items()]
        parts.insert(0, "\n".join(["# At the top of your script:", *imports, *settings]))
    return "\n\n".join(filter(None, parts))


def _edited(site: Event, change: ProgramChange) -> str | None:
    by_block, channels_last = change.by_block and site["blocks"], change.channels_last and site["has_convolutions"]
    if not (change.keywords or by_block or channels_last):
        return None
    place = f"{site['file']}:{site['line']}"
    statement, call = _find(site)
    before, is_decorator = [], isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    call.keywords = [each for each in call.keywords if each.arg not in change.keywords]
    call.keywords += [
        ast.keyword(key, ast.Constant(value)) for key, value in change.keywords.items() if value is not None
    ]
    if is_decorator:
        return f"# In place of the decorator at {place}:\n@{ast.unparse(call)}"
    model = _model_of(call)
    if (by_block or channels_last) and not isinstance(model, ast.Name | ast.Attribute):
        before.append(f"uncompiled = {ast.unparse(model)}")
        model = call.args[0] = ast.Name("uncompiled")
    if channels_last:
        before.append(f"{ast.unparse(model)}.to(memory_format=torch.channels_last)")
    for path in site["blocks"] if by_block else []:
        blocks = ast.unparse(model) + re.sub(r"\.(\d+)", r"[\1]", f".{path}" if path else "")
        before += [
            f"for block in {blocks}.children():",
            f"    block.compile({', '.join(map(ast.unparse, call.keywords))})",
        ]
    text = ast.unparse(_Replace(call, model).visit(statement) if by_block else statement)
    is_empty = by_block and text in (ast.unparse(model), f"{ast.unparse(model)} = {ast.unparse(model)}")
    return "\n".join([f"# In place of the statement at {place}:", *before, *([] if is_empty else [text])])


def _find(site: Event) -> tuple[ast.stmt, ast.Call]:
    """Return the call of torch.compile, and the innermost statement or definition that has it."""
    tree = ast.parse("".join(linecache.getlines(site["file"])))
    for statement in reversed([each for each in ast.walk(tree) if isinstance(each, ast.stmt)]):
        for node in getattr(statement, "decorator_list", []):
            if node.lineno == site["line"]:
                return statement, node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        calls = [each for each in ast.walk(statement) if isinstance(each, ast.Call) and _is_at(each, site)]
        if calls:
            return statement, calls[-1]
    # The source is not at hand, as with `python -c`.
    [statement] = ast.parse("model = torch.compile(model)").body
    return statement, statement.value  # type: ignore[attr-defined]


def _is_at(call: ast.Call, site: Event) -> bool:
    """Python gives a method's call the line of its name, and any other call that of its start."""
    if not ast.unparse(call.func).endswith("compile"):
        return (call.lineno, call.col_offset) == (site["line"], site["column"])
    is_on_one_line = call.lineno == call.func.end_lineno
    return call.func.end_lineno == site["line"] and (call.col_offset == site["column"] or not is_on_one_line)


def _model_of(call: ast.Call) -> ast.expr:
    given = [*call.args, *(each.value for each in call.keywords if each.arg == "model")]
    return copy.copy(given[0] if given else getattr(call.func, "value", call.func))


class _Replace(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self._old, self._new = old, new

    def visit(self, node: ast.AST) -> ast.AST:
        return self._new if node is self._old else self.generic_visit(node)
