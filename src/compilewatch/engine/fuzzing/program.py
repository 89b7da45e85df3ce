"""A generated program, and its source. The same text is checked, and ends up in the minimal script."""

import re
from dataclasses import dataclass
from typing import Any, Self

from compilewatch.engine.scripts.minimal_script import define_function

_NAME = re.compile(r"\b(?:[xt]\d+|scalar|state)\b")
_DATA = """\
def data(seed, shape):
    values = torch.randint(-4, 5, shape, generator=torch.Generator().manual_seed(seed))
    return values{to_device} * 1.0"""
_LOSS = """\
def loss(tensors):
    return sum((each * data(seed, each.shape)).sum() for seed, each in enumerate(tensors) if each.requires_grad)"""


@dataclass(frozen=True)
class Input:
    """A tensor that the function takes. Its values are small, so that most arithmetic on them is exact."""

    name: str
    shape: str  # as Python; `rows` is the size that changes between calls
    seed: int = 0
    values: str = ""  # code that follows `data(...)`, such as " / 2"
    dtype: str = "float32"
    view: str = ""  # code that follows the tensor, such as ".t()"
    viewed_shape: str = ""  # that of the tensor under `view`
    base: str | None = None  # the input of which this is a view, in place of having values of its own

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    def own_values(self) -> str:
        shape = self.viewed_shape or self.shape
        code = f"data({self.seed}, {shape}){self.values.format(shape=shape)}"
        if self.dtype == "bool":
            return f"({code} > 0)"
        code = f"({code})" if self.values.startswith(" ") else code
        if self.dtype == "uint8":  # converting a negative float to it is undefined
            code += ".long()"
        return code if self.dtype == "float32" else f"{code}.to(torch.{self.dtype})"


@dataclass(frozen=True)
class Statement:
    """A line of the function. If it has a `name`, then `code` is an expression for that."""

    template: str  # with its choices made, and its holes still open
    code: str
    name: str | None = None
    # Of the value, so that an input can take its place.
    shape: str = ""
    dtype: str = ""

    @property
    def uses(self) -> list[str]:
        return list(dict.fromkeys(_NAME.findall(self.code)))


@dataclass(frozen=True)
class GeneratedProgram:
    """A function, and the calls to make. Only the last call is judged: the others set up the compiler's state."""

    inputs: tuple[Input, ...]
    statements: tuple[Statement, ...] = ()
    outputs: tuple[str, ...] = ()
    trains: bool = False
    calls: tuple[tuple[int, float], ...] = ((0, 0),)  # the values of `rows` and `scalar` in each

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """Undo `dataclasses.asdict`, after a trip through JSON."""
        return cls(
            tuple(Input(**each) for each in fields["inputs"]),
            tuple(Statement(**each) for each in fields["statements"]),
            tuple(fields["outputs"]),
            fields["trains"],
            tuple((rows, scalar) for rows, scalar in fields["calls"]),
        )

    @property
    def parameters(self) -> list[str]:
        used = {name for each in self.statements for name in each.uses}
        return [*(each.name for each in self.inputs), *(name for name in ("scalar", "state") if name in used)]

    @property
    def leaves(self) -> list[str]:
        """The names of the tensors that get gradients. The inputs are copies of them, and so can be written to."""
        return [f"leaf_{each.name}" for each in self.inputs if self.trains and each.is_float and not each.base]

    @property
    def lines(self) -> list[str]:
        return [f"{each.name} = {each.code}" if each.name else each.code for each in self.statements]

    def making_inputs(self) -> list[str]:
        """Return the statements that make one call's inputs."""
        lines = []
        for each in self.inputs:
            code = each.base or each.own_values()
            if (leaf := f"leaf_{each.name}") in self.leaves:
                lines.append(f"{leaf} = {code}.requires_grad_()")
                code = f"{leaf}.clone()"
            lines.append(f"{each.name} = {code}{each.view}")
        return lines

    def making_state(self) -> list[str]:
        return ["state = types.SimpleNamespace(steps=0, log=[])"] if "state" in self.parameters else []

    def definitions(self, device: str | None, *, run: list[str] | None = None) -> str:
        """Return a module with `function`. `device` is an expression, and `run` is the body of `run(function)`."""
        body = [*self.lines, f"return [{', '.join(self.outputs)}]"]
        blocks = [define_function(f"function({', '.join(self.parameters)})", body)]
        blocks.append(_DATA.format(to_device=f".to({device})" if device else ""))
        if self.trains:
            blocks.append(_LOSS)
        if run:
            blocks.append(define_function("run(function)", run))
        text = "\n\n\n".join(blocks)
        imports = [f"import {name}" for name in ("math", "types") if f"{name}." in text or not run]
        imports += ["import torch", *(["import torch.nn.functional as F"] if "F." in text or not run else [])]
        return "\n".join(imports) + f"\n\n\n{text}"

    def script_definitions(self, device: str | None, ending: list[str]) -> str:
        """Return a module whose `run(function)` makes the calls, and then runs `ending`."""
        call = [*self.making_inputs(), f"output = function({', '.join(self.parameters)})"]
        if len(self.calls) > 1:
            call = [f"for rows, scalar in {list(self.calls)}:", *(f"    {line}" for line in call)]
        else:
            values = zip(("rows", "scalar"), self.calls[0], strict=True)
            call[:0] = [f"{name} = {value}" for name, value in values if any(name in line for line in call)]
        if self.trains:
            call.append(f"loss([*output, {', '.join(each.name for each in self.inputs)}]).backward()")
        return self.definitions(device, run=[*self.making_state(), *call, *ending])
