"""Find the first layer of the compiler that shows a failure."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from compilewatch.contract.names import Layer, Status
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.search.trials import BudgetSpent, Search, Trials
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.variant import LAYER_BACKENDS


def find_faulty_layer(
    model: Model, status: Status, trials: Trials, check: Callable[[Model, Compiler], Verdict] = check_workload
) -> Search[Layer | None]:
    """Return the first layer that ends in `status`. Return None if time runs out, or a layer fails in another way."""
    is_inductor = model.variant.uses_inductor
    layers: list[Layer] = ["dynamo", "aot_autograd", "decompositions"] if is_inductor else ["dynamo"]
    if model.variant.ahead_of_time:
        layers = ["export"]
    for layer in layers:
        try:
            check_layer = partial(_check_up_to, layer, model, trials.new_folder(), check)
            verdict = yield from trials.run(None, check_layer, cache="blame")
        except BudgetSpent:
            return None
        if verdict.status == status:
            return layer
        if verdict.status not in ("pass", "mismatch"):
            return None
    return "inductor" if is_inductor else "backend"


def _check_up_to(layer: Layer, model: Model, folder: Path, check: Callable[[Model, Compiler], Verdict]) -> Verdict:
    return check(model, model.compiler(folder, LAYER_BACKENDS[layer]))
