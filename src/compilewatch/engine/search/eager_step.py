"""Find out whether an edit of a model's source has changed what it computes.

The accuracy check cannot tell, because it compares the edited model with its own eager run. The two models cannot
share a process either, since their modules have the same names.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from compilewatch.engine.checking.observer import Execution, Observer
from compilewatch.engine.checking.results import judge_results
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.subject import Call
from compilewatch.engine.tensors import State


def save_eager_step(model: Model, file: Path) -> None:
    observer = Observer(model.device)
    results = _eager_step(model, observer, float64=False)
    torch.save((observer.initial_values, results), file)


def compare_with_saved_step(model: Model, file: Path) -> Verdict:
    """Run the model eagerly, from the saved weights and inputs, and judge its results against the saved ones."""
    observer = Observer(model.device)
    observer.initial_values, saved = torch.load(file, weights_only=False)
    rerun = partial(_eager_step, model, observer)
    return judge_results(saved, rerun(float64=False), rerun)


def _eager_step(model: Model, observer: Observer, *, float64: bool) -> State:
    def calls() -> Iterator[Call]:
        return model.as_single_pass().new_workload(float64=float64).calls(["same"], float64=float64)

    results: State = {}
    for name, saved in next(observer.run(Execution("eager", calls))).values.items():
        results.setdefault(saved.role, {})[name] = saved.value
    return results
