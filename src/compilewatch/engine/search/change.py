"""A change that may cure a fault or gain speed, as the code that applies it and as the lines that a user pastes."""

import ast
import difflib
import textwrap
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from compilewatch.engine.internals.switches import Switch, switching_off
from compilewatch.engine.internals.tracing import Span
from compilewatch.engine.scripts.model_script import ModelScript
from compilewatch.engine.search.parts import Part, span_of
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.variant import Variant

_HELPER = """\
@torch.compiler.disable
def run_eagerly(function, /, *args, **kwargs):
    return function(*args, **kwargs)
"""
_DISABLE_MODULE = "module.forward = torch.compiler.disable(module.forward)"


@dataclass(frozen=True)
class Change:
    """Parts of the compiler to turn off, parts of the model to run eagerly, or other settings."""

    switches: tuple[Switch, ...] = ()
    parts: tuple[Part, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict, hash=False)  # fields of `Variant`

    def __str__(self) -> str:
        if self.switches:
            return ", ".join(
                f"with {each.name}" if each.kind == "option" else f"without {each}" for each in self.switches
            )
        if not self.parts:
            return f"as {Variant(**self.settings).compile_call('model')}"
        return f"with {', '.join(map(str, self.parts))} run eagerly"

    @property
    def kind(self) -> str:
        if not (self.switches or self.parts):
            return "option"
        kind = (self.switches or self.parts)[0].kind
        return "operator" if kind in ("lowering", "decomposition") else kind

    def apply_to(self, variant: Variant) -> Variant:
        """Return the variant with the settings. Its options and its uncompiled modules are added to."""
        options = variant.options | self.settings.get("options", {})
        uncompiled = [*variant.uncompiled, *self.settings.get("uncompiled", [])]
        return replace(replace(variant, **self.settings), options=options, uncompiled=uncompiled)

    def write_model_file(self, script: ModelScript, path: Path, label: str = "the model") -> Model:
        """Write a file that builds the script's model with the switches and parts, and return that model."""
        texts = {file: self.edited(file, text) for file, text in script.texts.items()}
        lines = self.to_paste(script.texts, for_program=bool(script.saved))
        heading = f"A model file for --model. It builds {label}, with this change:\n\n{lines}"
        return script.write_model_file(path, texts, heading, self.before_compiling(), self.after_building())

    def before_compiling(self) -> str:
        """Return the statements to run once, before the first compile."""
        lines = [switching_off(self.switches)] if self.switches else []
        for module, _, name in (part.name.partition(":") for part in self.parts if part.kind == "function"):
            lines += [f"import {module} as library", f"library.{name} = torch.compiler.disable(library.{name})"]
        return "\n".join(lines)

    def after_building(self) -> str:
        """Return the statements to run on `model`."""
        paths = [part.name for part in self.parts if part.kind == "module"]
        if len(paths) > 1:
            listed = "".join(f"    {path!r},\n" for path in paths)
            return f"for path in [\n{listed}]:\n    module = model.get_submodule(path)\n    {_DISABLE_MODULE}"
        return "".join(f"module = model.get_submodule({path!r})\n{_DISABLE_MODULE}" for path in paths)

    def edited(self, file: str, text: str) -> str:
        """Return a source file's text with its parts run eagerly."""
        if not (spans := self._spans_in(file)):
            return text
        first = next(node for node in ast.parse(text).body if span_of(node)[2] >= min(spans)[0])
        start = min(node.lineno for node in (first, *getattr(first, "decorator_list", ()))) - 1
        lines = _with_eager_spans(text, spans)
        return "\n".join([*lines[:start], f"import torch\n\n\n{_HELPER}\n", *lines[start:]])

    def _in_program(self) -> str:
        """Return `after_building` in the terms of a watched program, whose modules a saved call has as children."""
        lines = []
        for owner, path in (path_in_program(part.name) for part in self.parts if part.kind == "module"):
            lines.append(f"module = {owner}.get_submodule({path!r})" if path else f"module = {owner}")
            lines.append(_DISABLE_MODULE)
        return "\n".join(lines)

    def to_paste(self, texts: dict[str, str], *, for_program: bool = False) -> str:
        """Return instructions for the user, as code with comments. `texts` has the source of each file."""
        blocks = []
        if before := self.before_compiling():
            blocks.append(f"# Before the first compile:\n{before}")
        if for_program and (after := self._in_program()):
            blocks.append(f"# After the modules are built. `model` is the one that you compile:\n{after}")
        elif after := self.after_building():
            blocks.append(f"# After the model is built:\n{after}")
        for file, text in texts.items():
            if spans := self._spans_in(file):
                blocks.append(f"# In {Path(file).name}, at the top level:\n{_HELPER}".rstrip())
                lines = _with_eager_spans(text, spans)
                matcher = difflib.SequenceMatcher(None, text.split("\n"), lines, autojunk=False)
                for tag, start, end, *new in matcher.get_opcodes():
                    if tag != "equal":
                        where = f"line {end}" if end == start + 1 else f"lines {start + 1} to {end}"
                        new_lines = textwrap.dedent("\n".join(lines[slice(*new)]))
                        blocks.append(f"# In place of {where}:\n{new_lines}")
        return "\n\n".join(blocks)

    def _spans_in(self, file: str) -> dict[Span, Part]:
        return {part.span: part for part in self.parts if part.kind == "line" and part.file == file and part.span}


def path_in_program(path: str) -> tuple[str, str]:
    """Split the path of a saved call's submodule into the program's variable, and the path from there."""
    owner, _, rest = path.partition(".")
    return "model" if owner in ("function", "self") else owner, rest


def _with_eager_spans(text: str, spans: dict[Span, Part]) -> list[str]:
    """Return the lines of the text, with each of these expressions and statements passed to `run_eagerly`.

    There are three forms:

    - The statement `y = f(x)` moves into a nested function, which declares `y` nonlocal.
    - The call `f(g(x))` becomes `run_eagerly(f, g(x))` if its arguments are to stay compiled (`without_arguments`).
    - Any other expression `a + b` becomes `run_eagerly(lambda: a + b)`.
    """
    lines, nodes = text.split("\n"), [*ast.walk(ast.parse(text))]
    statements = {span_of(node): node for node in nodes if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign)}
    bare_tuples = {span_of(node) for node in nodes if isinstance(node, ast.Tuple)}
    calls = {span_of(node): node for node in nodes if isinstance(node, ast.Call)}
    # From the end, so that an edit moves no span that is still to come. A span inside another needs no edit.
    for span in sorted((each for each in spans if not any(_is_inside(each, other) for other in spans)), reverse=True):
        first, column, last, end_column = span
        old = "\n".join(lines[first - 1 : last]).encode()  # columns count bytes
        end = len(old) - len(lines[last - 1].encode()) + end_column
        before, code, after = old[:column].decode(), old[column:end].decode(), old[end:].decode()
        if statement := statements.get(span):
            stored = (node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store))
            names = [f"    nonlocal {node.id}" for node in stored if isinstance(node, ast.Name)]
            new = f"\n{before}".join(["def eager_part():", *names, f"    {code}", "run_eagerly(eager_part)"])
        elif spans[span].without_arguments:
            call = calls[span]
            new = ast.unparse(ast.Call(ast.Name("run_eagerly"), [call.func, *call.args], call.keywords))
        else:
            new = f"run_eagerly(lambda: {f'({code})' if span in bare_tuples else code})"
        lines[first - 1 : last] = f"{before}{new}{after}".split("\n")
    return lines


def _is_inside(inner: Span, outer: Span) -> bool:
    return inner != outer and outer[:2] <= inner[:2] and inner[2:] <= outer[2:]
