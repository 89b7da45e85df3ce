"""Run programs, several in one compiled function, and judge each by the accuracy rule."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.model_check import NOTHING_CAPTURED, fail_on_overrun
from compilewatch.engine.checking.verdict import Verdict, first_cause
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.fuzzing.defined import refusing_undefined
from compilewatch.engine.fuzzing.program import GeneratedProgram
from compilewatch.engine.internals import dynamo
from compilewatch.engine.internals.overruns import guarded_buffers
from compilewatch.engine.process.phases import COMPILED_PHASE, Aborted, phase
from compilewatch.engine.scripts.minimal_running import execute_module
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.subject import Subject, results_as_calls
from compilewatch.engine.tensors import Function, State, named_leaves, with_default_float64

_WORDS_OF_AN_ERROR = 4


class Loaded:
    """A program whose function has been defined."""

    def __init__(self, program: GeneratedProgram, device: str, number: int = 0) -> None:
        self.program = program
        self.module = execute_module(program.definitions(repr(device)), f"generated_{number}")
        self._variables: dict[str, Any] = {}

    def start(self) -> None:
        self._variables = dict(vars(self.module))
        exec("\n".join(self.program.making_state()), self._variables)

    def arguments(self, call: int) -> list[Any]:
        self._variables["rows"], self._variables["scalar"] = self.program.calls[call]
        exec("\n".join(self.program.making_inputs()), self._variables)
        return [self._variables[name] for name in self.program.parameters]

    def loss(self, output: list[torch.Tensor]) -> Any:
        return self.module.loss([*output, *(self._variables[each.name] for each in self.program.inputs)])

    def results(self, output: list[torch.Tensor]) -> State:
        """Return all that the last call left behind, each by the expression that the script has for it."""
        variables = self._variables
        leaves = {f"{name}.grad": variables[name] for name in self.program.leaves}
        state = vars(variables["state"]) if "state" in variables else {}
        return {
            "output": dict(named_leaves(output, "output")),
            "input": {each.name: variables[each.name] for each in self.program.inputs},
            "buffer": {
                path: leaf for key, value in state.items() for path, leaf in named_leaves(value, f"state.{key}")
            },
            "gradient": {name: torch.zeros_like(x) if x.grad is None else x.grad for name, x in leaves.items()},
        }

    def run_eagerly(self) -> State:
        return _run([self], lambda arguments: [self.module.function(*arguments[0])])[0]


def check_program(program: GeneratedProgram, model: Model, compiler: Compiler) -> Verdict:
    """Return the verdict on one program, compiled as its script compiles it. `model` gives the device."""
    try:
        with phase("running the program eagerly", "eager_error"), refusing_undefined():
            Loaded(program, model.device.torch_device).run_eagerly()
        return check_together([program], model, compiler)[0]
    except Aborted as failure:
        return verdict_of_failure(failure)


def check_together(programs: Sequence[GeneratedProgram], model: Model, compiler: Compiler) -> list[Verdict]:
    """Compile the programs as one function, and judge each. They must agree in `trains` and in the number of calls.

    A C++ compiler takes as long to start as to compile ten of them. If the compiled code raises, so does this.
    """
    loaded = [Loaded(each, model.device.torch_device, number) for number, each in enumerate(programs)]
    functions = [each.module.function for each in loaded]

    def together(arguments: list[list[Any]]) -> list[Any]:
        return [function(*own) for function, own in zip(functions, arguments, strict=True)]

    compiler.reset()
    graphs_before = dynamo.counts()["unique_graphs"]
    with phase("running the compiled program", "error", COMPILED_PHASE), guarded_buffers(fail_on_overrun):
        compiled = compiler.compile(together if programs[1:] else functions[0], fullgraph=model.variant.fullgraph)
        call = compiled if programs[1:] else lambda arguments: [compiled(*arguments[0])]
        results = _run(loaded, call, compiler.backward_context, compiler.mark_step)
        model.device.synchronize()
    verdicts = [_judge(each, found, model) for each, found in zip(loaded, results, strict=True)]
    if dynamo.counts()["unique_graphs"] > graphs_before:
        return verdicts
    return [each.doubted("nothing_captured", NOTHING_CAPTURED) if each.passed else each for each in verdicts]


def verdict_of_failure(failure: Aborted) -> Verdict:
    """Return the verdict, with the first words of the error in `raised_by`. One function raises many kinds."""
    verdict, error = Verdict.of_failure(failure), failure.__cause__
    if verdict.status != "error" or error is None:
        return verdict
    text = str(first_cause(error))
    message = text.partition(" error: ")[2] or text  # a C++ compiler's own words, if there are any
    words = re.findall(r"\b[A-Za-z_]{3,}\b", message.partition("\n")[0])[:_WORDS_OF_AN_ERROR]
    return replace(verdict, raised_by=(*verdict.raised_by, " ".join(words)))


def _run(
    loaded: Sequence[Loaded],
    function: Function,
    backward_context: Callable[[], Any] = contextlib.nullcontext,
    mark_step: Callable[[], None] = lambda: None,
) -> list[State]:
    first = loaded[0].program
    for each in loaded:
        each.start()
    for call in range(len(first.calls)):
        mark_step()
        outputs = function([each.arguments(call) for each in loaded])
    if first.trains:
        loss: Any = sum(each.loss(output) for each, output in zip(loaded, outputs, strict=True))
        with backward_context():
            loss.backward()
    return [each.results(output) for each, output in zip(loaded, outputs, strict=True)]


def _judge(loaded: Loaded, results: State, model: Model) -> Verdict:
    eager = partial(results_as_calls, loaded.run_eagerly)
    float64 = partial(results_as_calls, partial(with_default_float64, loaded.run_eagerly))
    compiled = partial(results_as_calls, lambda: results)
    try:
        return AccuracyChecker(Subject(eager, float64, compiled, model.device, name_call=None)).check()
    except Aborted as failure:
        return Verdict.of_failure(failure)
