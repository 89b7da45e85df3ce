"""The steps of a cell, as phases, so that even a crash is put down to one."""

from collections.abc import Iterator
from contextlib import contextmanager

from compilewatch.contract.exporters import ExportStep
from compilewatch.stages.isolation.task import phase

_DOING: dict[ExportStep, str] = {
    "export": "exporting",
    "convert": "converting",
    "load": "loading",
    "run": "running input set",
}


class Steps:
    """Remembers which step is under way."""

    def __init__(self) -> None:
        self.current: ExportStep | None = None
        self.input_set: int | None = None

    @contextmanager
    def __call__(self, step: ExportStep, input_set: int | None = None) -> Iterator[None]:
        self.current, self.input_set = step, input_set
        with phase(f"{_DOING[step]} {input_set or ''}".strip(), "error"):
            yield
        self.current = self.input_set = None


def step_of(doing: str | None) -> ExportStep | None:
    return next((step for step, words in _DOING.items() if (doing or "").startswith(words)), None)
