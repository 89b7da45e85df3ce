"""Explain a saved call that is wrong only after an earlier call, whose compiled code it then reuses."""

import ast
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.internals import dynamo
from compilewatch.engine.process.phases import phase
from compilewatch.engine.saved_facts import SavedFacts
from compilewatch.engine.search.model_trials import ModelTrials
from compilewatch.engine.search.trials import Search, smallest_subset
from compilewatch.engine.subjects.model import Model


class StaleState:
    """Finds which of the program's values, of those that differ between the two calls, make the second one wrong.

    `changes` holds their positions in `facts.changes`. It is always the smallest set that is known to cause the fault,
    so the search can stop at any time.
    """

    def __init__(self, model: ModelTrials, facts: SavedFacts) -> None:
        self._model, self._trials, self._facts = model, model.trials, facts
        self.changes = list(range(len(facts.changes)))

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(self._facts.changes[number] for number in self.changes))

    def narrow(self) -> Search[None]:
        yield from smallest_subset(self.changes, self._shows_with)

    def is_noticed(self) -> Search[bool]:
        """Return whether Dynamo compiles again after these changes. Then no guard is stale."""
        count = partial(_recompiles, self._model_with(self.changes), self._trials.new_folder())
        return (yield from self._trials.run("recompiles after the changes", count)) is True

    def reading_lines(self) -> Search[list[tuple[str, int]]]:
        """Return the lines that eager runs, and that name the changed state or else the object that holds it."""
        trace = partial(_lines_run, self._model.model, set(self._facts.texts))
        ran = yield from self._trials.run("the lines that the call runs", trace)
        if isinstance(ran, Verdict):
            return []
        return list(dict.fromkeys(line for path in self.paths for line in self._lines_naming(path, ran)))

    def _lines_naming(self, path: str, ran: Sequence[tuple[str, int]]) -> list[tuple[str, int]]:
        for name in (each for each in reversed(re.findall(r"[^\W\d]\w*", path)) if each != "self"):
            naming = {
                (file, node.lineno)
                for file, text in self._facts.texts.items()
                for node in ast.walk(ast.parse(text))
                if isinstance(node, ast.expr) and _name_read_by(node) == name
            }
            if found := [each for each in ran if each in naming]:
                return found
        return []

    def _shows_with(self, changes: list[int]) -> Search[bool]:
        check = partial(_check, self._model_with(changes), self._trials.new_folder())
        verdict = yield from self._trials.run(f"an earlier call that differs in {len(changes)} values", check)
        if shows := verdict.status == self._facts.status:
            self.changes = changes
        return shows

    def _model_with(self, changes: list[int]) -> Model:
        script, after = self._model.script, f"model.as_in_program.keep_changes({changes})"
        return script.write_model_file(self._trials.new_folder() / "changed.py", script.texts, after=after)


def _name_read_by(node: ast.expr) -> object:
    if isinstance(node, ast.Constant):
        return node.value  # a dict's key, or the argument of getattr
    if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
        return node.id if isinstance(node, ast.Name) else node.attr
    return None


def _check(model: Model, folder: Path) -> Verdict:
    return check_workload(model, model.compiler(folder))


def _recompiles(model: Model, folder: Path) -> bool:
    workload = model.new_workload(model.compiler(folder))
    with phase("running the saved call", "error"), dynamo.record_events() as events:
        workload.step()
    return bool(events.recompiles)


def _lines_run(model: Model, files: set[str]) -> list[tuple[str, int]]:
    ran: dict[tuple[str, int], None] = {}

    def note(frame: Any, event: str, _: object) -> Any:
        if event == "line":
            ran[frame.f_code.co_filename, frame.f_lineno] = None
        return note if frame.f_code.co_filename in files else None

    workload = model.new_workload()
    with phase("running the saved call eagerly", "eager_error"):
        sys.settrace(note)
        try:
            workload.step()
        finally:
            sys.settrace(None)
    return list(ran)
