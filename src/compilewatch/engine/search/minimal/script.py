"""Write a program as a standalone script."""

import itertools
import re
import textwrap
from dataclasses import dataclass

import torch

from compilewatch.contract.names import Layer
from compilewatch.contract.variants import Variant
from compilewatch.engine.graphs.graph import TensorInfo
from compilewatch.engine.graphs.printing import IMPORTS
from compilewatch.engine.internals.overruns import guarded_buffers
from compilewatch.engine.scripts.copy_source import copy_source
from compilewatch.engine.search.blame import BACKENDS
from compilewatch.engine.search.minimal.inputs import InputWriter
from compilewatch.engine.search.minimal.program import Program
from compilewatch.engine.search.trials import Symptom

_CHECK_FOR_OVERRUNS = """\
# A write past the end of a buffer does not always crash, so this looks for it.
def fail(buffer):
    raise RuntimeError(f"the compiled code wrote past the end of a buffer ({buffer})")"""


@dataclass(frozen=True)
class CompileSettings:
    """How a script compiles its function: as the case does, but only as far as the layer that is at fault."""

    variant: Variant
    blame: Layer | None
    uses_eager_rng: bool

    @property
    def backend(self) -> str:
        return BACKENDS[self.blame] if self.blame in BACKENDS and self.blame != "export" else self.variant.backend

    def call(self, *, dynamic: bool) -> str:
        """Return the call of torch.compile."""
        variant, arguments = self.variant, ["function"]
        if self.backend != "inductor":
            name = self.backend.replace(":", ".") if ":" in self.backend else f'"{self.backend}"'
            arguments.append(f"backend={name}")
        if self.backend == variant.backend:
            options = variant.options | ({"fallback_random": True} if self.uses_eager_rng else {})
            if options and variant.mode:  # torch.compile does not take both
                options = torch._inductor.list_mode_options(variant.mode) | options
            arguments += [f"options={options}"] if options else [f'mode="{variant.mode}"'] if variant.mode else []
        return f"torch.compile({', '.join([*arguments, *['dynamic=True'] * dynamic])})"


class Script:
    """The pieces of a program's script. Creating it reads tensors, so it belongs in a child process."""

    def __init__(self, program: Program, settings: CompileSettings) -> None:
        self._program, self._backend = program, settings.backend
        self._names = {name: f"x{number}" for number, name in enumerate(program.inputs, 1)}
        self._names |= {step.name: f"t{number}" for number, step in enumerate(program.steps, 1)}
        writer = InputWriter(program, self._names)
        self._inputs_of_calls = [writer.statements(execution) for execution in program.executions]
        self.large_values = writer.large_values
        self.parameters = [self._names[name] for name in program.inputs]
        self.compile_call = settings.call(dynamic=program.graph.is_dynamic)

    def for_checking(self) -> str:
        """Return code that defines `function`, `compiled`, and `calls`, which yields the arguments of each call."""
        yielded = f"yield [{', '.join(self.parameters)}]"
        calls = _define(
            "calls()", ["torch.manual_seed(0)", *(x for each in self._inputs_of_calls for x in (*each, yielded))]
        )
        return self._with_imports([self._function(), calls, f"compiled = {self.compile_call}"])

    def definitions(self, symptom: Symptom, values_file: str) -> str:
        """Return code that defines `function`, and `run(function)`, which returns the value that goes wrong."""
        lines, wants_gradient = ["torch.manual_seed(0)"], symptom.status != "mismatch" or symptom.kind == "gradient"
        for statements in self._inputs_of_calls:
            lines += [*statements, f"output = function({', '.join(self.parameters)})"]
        if self._program.needs_gradients and (wants_gradient or str(symptom.tensor).endswith(".grad")):
            lines += self._backward()
        blocks = [self._function(), _define("run(function)", [*lines, *self._returned(symptom)])]
        if self.large_values:
            blocks.insert(0, f'VALUES = torch.load(Path(__file__).with_name("{values_file}"))')
        if symptom.kind == "overrun":
            imports, source = copy_source(guarded_buffers)
            return self._with_imports([*blocks, source, _CHECK_FOR_OVERRUNS], imports)
        return self._with_imports(blocks)

    def _function(self) -> str:
        program, names = self._program, self._names
        used = {*program.outputs, *(name for step in program.steps for name in step.uses)}
        lines = []
        if program.trains and any(step.writes for step in program.steps):  # autograd refuses to change a leaf in place
            inner = (name for name, info in program.input_tensors.items() if info.requires_grad and not info.is_leaf)
            lines += [f"{names[name]} = {names[name]}.clone()" for name in inner]
        for contexts, steps in itertools.groupby(program.steps, lambda step: step.contexts):
            lines += [f"with {', '.join(contexts)}:"] if contexts else []
            for step in steps:
                code = re.sub(r"\bv\d+\b", lambda found: names[found[0]], step.code or "")
                lines.append("    " * bool(contexts) + (f"{names[step.name]} = {code}" if step.name in used else code))
        returned = ", ".join(names[name] for name in program.outputs)
        if returned and lines[-1].startswith(f"{returned} = "):
            returned = lines.pop().removeprefix(f"{returned} = ")
        return _define(f"function({', '.join(self.parameters)})", [*lines, *[f"return {returned}"] * bool(returned)])

    def _outputs(self) -> dict[str, TensorInfo]:
        """Return the tensors that the function returns, by their expression."""
        outputs, values = self._program.outputs, self._program.executions[-1].values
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

    def _returned(self, symptom: Symptom) -> list[str]:
        if symptom.kind == "aliasing":
            tensors = [*(self._names[name] for name in self._program.input_tensors), *self._outputs()]
            return [
                f"memory = [each.untyped_storage().data_ptr() for each in ({', '.join(tensors)})]",
                "return [memory.index(each) for each in memory]  # equal for those that share memory",
            ]
        wrong = symptom.tensor if symptom.tensor and symptom.kind != "structure" else "output"
        return ["return " + re.sub(r"args\[(\d+)\]", lambda found: self.parameters[int(found[1])], wrong)]

    def _with_imports(self, blocks: list[str], first_imports: str = "") -> str:
        body = "\n\n\n".join(blocks)
        imports = {line for prefix, line in IMPORTS.items() if re.search(rf"(?<![\w.]){re.escape(prefix)}\w", body)}
        imports |= {"import torch", *["from pathlib import Path"] * ("Path(__file__)" in body)}
        imports |= {f"import {self._backend.partition(':')[0]}"} if ":" in self._backend else set()
        return "\n".join(dict.fromkeys([*first_imports.splitlines(), *sorted(imports)])) + f"\n\n\n{body}"


def _define(signature: str, lines: list[str]) -> str:
    return f"def {signature}:\n" + textwrap.indent("\n".join(lines), "    ")
