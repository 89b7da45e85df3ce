"""Write a subgraph as a standalone script."""

import itertools
import re
import textwrap
from dataclasses import replace

from compilewatch.contract.names import Layer
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.graphs.graph import TensorInfo
from compilewatch.engine.graphs.printing import IMPORTS
from compilewatch.engine.graphs.subgraph import Subgraph
from compilewatch.engine.internals.overruns import guarded_buffers
from compilewatch.engine.internals.triton_interpreter import LOWER_THRESHOLDS
from compilewatch.engine.scripts.copy_source import copy_source
from compilewatch.engine.scripts.minimal_inputs import InputWriter
from compilewatch.engine.variant import LAYER_BACKENDS, Variant

CHECK_FOR_OVERRUNS = """\
# A write past the end of a buffer does not always crash, so this looks for it.
def fail(buffer):
    raise RuntimeError(f"the compiled code wrote past the end of a buffer ({buffer})")"""


def script_variant(variant: Variant, blame: Layer | None, *, uses_eager_rng: bool) -> Variant:
    """Return how a script compiles its function: as the model was, but only as far as the layer that is at fault."""
    if blame in LAYER_BACKENDS and blame != "export" and LAYER_BACKENDS[blame] != variant.backend:
        return Variant(LAYER_BACKENDS[blame])
    options = variant.options | {"fallback_random": True} if uses_eager_rng else variant.options
    return Variant(variant.backend, variant.mode, options, lowers_thresholds=variant.lowers_thresholds)


class MinimalScript:
    """The pieces of a subgraph's script. Creating it reads tensors, so it belongs in a child process."""

    def __init__(self, subgraph: Subgraph, variant: Variant) -> None:
        self._subgraph, self._backend_module = subgraph, variant.backend_module
        self._is_interpreted = variant.is_interpreted
        self._lowers_thresholds = variant.lowers_thresholds
        self._names = {name: f"x{number}" for number, name in enumerate(subgraph.inputs, 1)}
        self._names |= {step.name: f"t{number}" for number, step in enumerate(subgraph.steps, 1)}
        writer = InputWriter(subgraph, self._names, variant.is_interpreted)
        self._inputs_of_calls = [writer.statements(run) for run in subgraph.runs]
        self.large_values = writer.large_values
        self.parameters = [self._names[name] for name in subgraph.inputs]
        self.compile_call = replace(variant, dynamic=subgraph.graph.is_dynamic or None).compile_call("function")

    def for_checking(self) -> str:
        """Return code that defines `function`, `compiled`, and `calls`, which yields the arguments of each call."""
        lines = ["torch.manual_seed(0)"]
        for statements in self._inputs_of_calls:
            lines += [*statements, f"yield [{', '.join(self.parameters)}]"]
        return self._with_imports(
            [self._function(), define_function("calls()", lines), f"compiled = {self.compile_call}"]
        )

    def definitions(self, verdict: Verdict, values_file: str) -> str:
        """Return code that defines `function`, and `run(function)`, which returns the value that goes wrong."""
        lines, wants_gradient = ["torch.manual_seed(0)"], verdict.status != "mismatch" or verdict.kind == "gradient"
        for statements in self._inputs_of_calls:
            lines += [*statements, f"output = function({', '.join(self.parameters)})"]
        if self._subgraph.needs_gradients and (wants_gradient or str(verdict.tensor).endswith(".grad")):
            lines += self._backward()
        blocks = [self._function(), define_function("run(function)", [*lines, *self._returned(verdict)])]
        if self.large_values:
            blocks.insert(0, f'VALUES = torch.load(Path(__file__).with_name("{values_file}"))')
        copied: list[object] = [LOWER_THRESHOLDS] if self._lowers_thresholds else []
        if verdict.kind == "overrun":
            copied.append(guarded_buffers)
            blocks.append(CHECK_FOR_OVERRUNS)
        if not copied:
            return self._with_imports(blocks)
        imports, source = copy_source(*copied)
        return self._with_imports([*blocks, source], imports)

    def _function(self) -> str:
        subgraph, names = self._subgraph, self._names
        used = {*subgraph.outputs, *(name for step in subgraph.steps for name in step.uses)}
        lines = []
        if subgraph.trains and any(
            step.writes for step in subgraph.steps
        ):  # autograd refuses to change a leaf in place
            inner = (name for name, info in subgraph.input_tensors.items() if info.requires_grad and not info.is_leaf)
            lines += [f"{names[name]} = {names[name]}.clone()" for name in inner]
        for contexts, steps in itertools.groupby(subgraph.steps, lambda step: step.contexts):
            indent = "    " if contexts else ""
            if contexts:
                lines.append(f"with {', '.join(contexts)}:")
            for step in steps:
                code = re.sub(r"\bv\d+\b", lambda found: names[found[0]], step.code or "")
                lines.append(indent + (f"{names[step.name]} = {code}" if step.name in used else code))
        returned = ", ".join(names[name] for name in subgraph.outputs)
        if returned and lines[-1].startswith(f"{returned} = "):
            returned = lines.pop().removeprefix(f"{returned} = ")
        if returned:
            lines.append(f"return {returned}")
        if self._is_interpreted:  # the graph was recorded on a CPU, and the script is for a GPU too
            lines = [line.replace('"cpu"', "DEVICE") for line in lines]
        return define_function(f"function({', '.join(self.parameters)})", lines)

    def _outputs(self) -> dict[str, TensorInfo]:
        """Return the tensors that the function returns, by their expression."""
        outputs, values = self._subgraph.outputs, self._subgraph.runs[-1].values
        codes = ["output"] if len(outputs) == 1 else [f"output[{index}]" for index in range(len(outputs))]
        return {
            code: info
            for code, name in zip(codes, outputs, strict=True)
            if isinstance(info := values.get(name), TensorInfo)
        }

    def _backward(self) -> list[str]:
        roots = [code for code, info in self._outputs().items() if info.requires_grad]
        if len(roots) < 2:
            return [f"{root}.backward(torch.randn_like({root}))" for root in roots]
        return [f"roots = [{', '.join(roots)}]", "torch.autograd.backward(roots, [torch.randn_like(x) for x in roots])"]

    def _returned(self, verdict: Verdict) -> list[str]:
        if verdict.kind == "aliasing":
            tensors = [*(self._names[name] for name in self._subgraph.input_tensors), *self._outputs()]
            return returning_aliases(tensors)
        wrong = verdict.tensor if verdict.tensor and verdict.kind != "structure" else "output"
        return ["return " + re.sub(r"args\[(\d+)\]", lambda found: self.parameters[int(found[1])], wrong)]

    def _with_imports(self, blocks: list[str], first_imports: str = "") -> str:
        body = "\n\n\n".join(blocks)
        imports = {line for prefix, line in IMPORTS.items() if re.search(rf"(?<![\w.]){re.escape(prefix)}\w", body)}
        imports.add("import torch")
        if "Path(__file__)" in body:
            imports.add("from pathlib import Path")
        if self._backend_module:
            imports.add(f"import {self._backend_module}")
        return "\n".join(dict.fromkeys([*first_imports.splitlines(), *sorted(imports)])) + f"\n\n\n{body}"


def returning_aliases(tensors: list[str]) -> list[str]:
    """Return the last statements of a `run` whose result shows which of these tensors share memory."""
    return [
        f"memory = [each.untyped_storage().data_ptr() for each in [{', '.join(tensors)}]]",
        "return [memory.index(each) for each in memory]  # equal for those that share memory",
    ]


def define_function(signature: str, lines: list[str]) -> str:
    return f"def {signature}:\n" + textwrap.indent("\n".join(lines), "    ")
