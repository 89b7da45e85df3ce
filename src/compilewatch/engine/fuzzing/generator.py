"""Draw a program from a seed. Each statement is tried in eager, so that only valid ones are kept."""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import torch

from compilewatch.engine.fuzzing.defined import is_written_despite_overlap, refusing_undefined
from compilewatch.engine.fuzzing.program import GeneratedProgram, Input, Statement
from compilewatch.engine.fuzzing.running import Loaded
from compilewatch.engine.fuzzing.templates import WRITING_FAMILIES, templates_of
from compilewatch.engine.fuzzing.traits import traits_of
from compilewatch.engine.internals.tensor_kinds import dtype_name

# The shares follow those of published faults: mutation and aliasing first, then generated code, rewrites and layouts.
_FAMILIES = {"view": 14, "write": 22, "elementwise": 18, "layout": 15, "reduction": 9, "layer": 10, "pattern": 12}
_CHANGING_FAMILIES = _FAMILIES | {"python": 25, "python write": 5}
_DTYPES = ["float32", "float64", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8", "bool"]
# Sizes of 17 and 33 leave a tail after a loop over vectors.
_SIZES = [(4, 4), (3, 4), (2, 3), (3, 3), (5, 7), (4, 1), (1, 5), (2, 17), (17, 3), (8, 8), (3, 33), (17, 17)]
_NOT_FINITE = [".where(data(9, {shape}) < 3, math.nan)", " / (data(9, {shape}) < 3)"]
_INTEGERS: list[float] = [-3, -2, -1, 0, 1, 2, 3]
_FLOATS = [-1.5, -0.5, 0.0, 0.5, 1.0, 2.0, 2.5]
_MOST_STATEMENTS = 4
_MOST_DRAWS = 8  # of the holes of one template
_MOST_ELEMENTS = 5000
_LARGEST_VALUE = 1024  # its cube fits an int32, whose overflow is undefined


@dataclass(frozen=True)
class Style:
    """What the programs of one compile have in common."""

    trains: bool = False
    changes: bool = False  # whether they are called three times, with other sizes and numbers


def generate(seed: str, style: Style, avoided: Collection[frozenset[str]] = ()) -> GeneratedProgram:
    """Return a valid program that has none of the `avoided` sets of traits."""
    draw = random.Random(seed)
    while True:
        program = _Builder(draw, style, avoided).build()
        if program:
            return program


class _Builder:
    def __init__(self, draw: random.Random, style: Style, avoided: Collection[frozenset[str]]) -> None:
        self._draw, self._style, self._avoided = draw, style, avoided
        calls: tuple[tuple[int, float], ...] = ((0, 0),)
        if style.changes:
            scalars = draw.sample(_INTEGERS if draw.random() < 0.5 else _FLOATS, 3)
            calls = tuple(zip(draw.sample([2, 3, 4, 5, 7, 8, 17], 3), scalars, strict=True))
        self._program = GeneratedProgram(self._inputs(), trains=style.trains, calls=calls)
        self._usable: dict[str, torch.Tensor] = {}  # the exact values, as they are in the last call

    def build(self) -> GeneratedProgram | None:
        if not self._accept(self._program):
            return None
        families = _CHANGING_FAMILIES if self._style.changes else _FAMILIES
        for _ in range(self._draw.randint(1, _MOST_STATEMENTS)):
            [family] = self._draw.choices(list(families), list(families.values()))
            template = self._draw.choice(self._draw.choice(templates_of(family)))
            any(self._add(template, family) for _ in range(_MOST_DRAWS))
        program = self._program
        used = {name for each in program.statements for name in each.uses}
        named = [each.name for each in program.statements if each.name]
        outputs = tuple(name for name in named if name not in used or self._draw.random() < 0.4)
        bases = {each.base for each in program.inputs if each.name in used}
        inputs = tuple(each for each in program.inputs if each.name in used | bases)
        program = replace(program, inputs=inputs, outputs=outputs)
        return program if inputs and self._results(program) else None

    def _inputs(self) -> tuple[Input, ...]:
        draw, inputs = self._draw, list[Input]()
        rows, columns = map(str, draw.choice(_SIZES))
        rows = "rows" if self._style.changes else rows
        shape = draw.choice([[rows, columns]] * 6 + [["2", rows, columns], ["2", "4", rows, columns], [rows]])
        common = draw.choice(_DTYPES) if draw.random() < (0.1 if self._style.trains else 0.45) else "float32"
        for number in range(draw.randint(1, 3)):
            name = f"x{number}"
            if number and draw.random() < 0.12:
                view = draw.choice(["", ".mT", "[1:]", "[0]", "[..., :1]", "[:]"])
                inputs.append(Input(name, "", view=view, base="x0"))
                continue
            own = shape if not number or draw.random() < 0.85 else draw.choice([shape[-1:], []])
            viewed, view = self._layout(own)
            dtype = common if draw.random() < 0.8 else draw.choice(_DTYPES)
            values = draw.choice(["", "", " / 2"]) if "float" in dtype else ""
            if "float" in dtype and not self._style.trains and draw.random() < 0.12:
                values = draw.choice(_NOT_FINITE)
            inputs.append(Input(name, f"[{', '.join(own)}]", draw.randrange(10, 100), values, dtype, view, viewed))
        return tuple(inputs)

    def _layout(self, shape: list[str]) -> tuple[str, str]:
        """Return the shape to allocate, and the view of it that has the wanted shape."""
        layouts = [(shape, "")] * 6 + [(["2", *shape], "[1]"), ([*shape, "2"], "[..., 0]")]
        if len(shape) > 1:
            layouts += [([*shape[:-2], shape[-1], shape[-2]], ".mT")] * 2
            layouts.append(([*shape[:-1], "1"], f".expand({', '.join(shape)})"))
        if len(shape) == 4:
            layouts += [([shape[0], *shape[2:], shape[1]], ".permute(0, 3, 1, 2)")] * 3
        sizes, view = self._draw.choice(layouts)
        return f"[{', '.join(sizes)}]" if view else "", view

    def _add(self, template: str, family: str) -> bool:
        if not self._usable:
            return False
        name = None if family in WRITING_FAMILIES else f"t{len(self._program.statements)}"
        code = template.format_map(_Holes(self._draw, self._usable, self._style.changes))
        return self._accept(
            replace(self._program, statements=(*self._program.statements, Statement(template, code, name)))
        )

    def _accept(self, program: GeneratedProgram) -> bool:
        """Go on from this program if it is valid. A value that is not exact is returned, but never used."""
        traits = traits_of(program)
        if any(each <= traits for each in self._avoided):
            return False
        named = [each.name for each in program.statements if each.name]
        if not (results := self._results(replace(program, outputs=tuple(named)))):
            return False
        if len(results["output"]) != len(named):
            return False
        values = results["input"] | dict(zip(named, results["output"].values(), strict=True))
        if not all(torch.is_tensor(each) and each.numel() <= _MOST_ELEMENTS for each in values.values()):
            return False
        if any(map(is_written_despite_overlap, values.values())):
            return False
        usable = {name: value for name, value in values.items() if _is_exact(value)}
        if not usable.keys() >= self._usable.keys():  # a write has made it inexact
            return False
        if program.statements and (last := program.statements[-1]).name:
            value = values[last.name]
            last = replace(last, shape=str(list(value.shape)), dtype=dtype_name(value.dtype))
            program = replace(program, statements=(*program.statements[:-1], last))
        self._program, self._usable = program, usable
        return True

    def _results(self, program: GeneratedProgram) -> dict[str, dict[str, Any]] | None:
        try:
            with refusing_undefined():
                results = Loaded(program, "cpu").run_eagerly()
        except Exception:
            return None
        # Where a function has no derivative, as at the square root of 0, any gradient is as good as another.
        return results if all(each.isfinite().all() for each in results["gradient"].values()) else None


def _is_exact(tensor: torch.Tensor) -> bool:
    """Return whether every dtype holds these values, so that later operators do not depend on rounding."""
    if tensor.is_complex():
        return False
    values = tensor.detach().double().nan_to_num(0, 0, 0)
    return bool(((values.abs() <= _LARGEST_VALUE) & ((values * 16) % 1 == 0) & (values == values.bfloat16())).all())


class _Holes(dict[str, object]):
    """Fills a template. `a` is a tensor, and most other holes are chosen to fit it and its dimension `d`."""

    def __init__(self, draw: random.Random, tensors: dict[str, torch.Tensor], changes: bool) -> None:
        names = list(tensors)
        a = draw.choice(names[-2:] if draw.random() < 0.5 else names)
        shape, dims = tensors[a].shape, max(1, tensors[a].dim())
        dim = draw.randrange(dims)
        size = max(1, shape[dim] if shape else 1)
        low = draw.randrange(size)
        length = draw.randint(1, size - low)
        same_shape = [name for name in names if tensors[name].shape == shape]
        spread = f".view({[-1 if each == dim else 1 for each in range(dims)]}).expand_as({a})"

        def scalar(choices: list[Any]) -> object:
            return "scalar" if changes and draw.random() < 0.6 else f"({draw.choice(choices)})"

        def index(values: list[int], *, repeats: bool) -> str:
            if changes:  # constants would fit only one call
                steps = f"torch.arange({a}.size({dim}), device={a}.device)"
                return f"({steps} // 2)" if repeats else f"{steps}.flip(0)"
            return f"torch.tensor({values}, device={a}.device)"

        self._fillers: dict[str, Callable[[], object]] = {
            "b": lambda: draw.choice(same_shape),
            "c": lambda: draw.choice(same_shape),
            "like": lambda: draw.choice([name for name in same_shape if tensors[name].dtype == tensors[a].dtype]),
            "o": lambda: draw.choice(names),  # of any shape
            "signal": lambda: a + "[None]" * (3 - len(shape)),
            "image": lambda: a + "[None]" * (4 - len(shape)),
            "d": lambda: draw.choice([dim, dim, dim - dims]),
            "e": lambda: draw.randrange(dims),
            "n": lambda: f"{a}.size({dim})" if changes else size,
            "pre": lambda: ":, " * dim,
            "k": lambda: scalar(_INTEGERS * 2 + _FLOATS),
            "j": lambda: scalar(_INTEGERS + _FLOATS),
            "k_int": lambda: scalar(_INTEGERS),
            "p": lambda: draw.randint(1, 3),
            "window": lambda: draw.randint(2, 3),
            "order": lambda: index(draw.sample(range(size), size), repeats=False),
            "some": lambda: index(draw.sample(range(size), length), repeats=False),
            "any": lambda: index(draw.choices(range(size), k=size), repeats=True),
            "wide_order": lambda: f"{self['order']}{spread}",
            "wide_any": lambda: f"{self['any']}{spread}",
            "bit": lambda: draw.randint(0, 1),
        }
        self._fresh: dict[str, Callable[[], object]] = {  # drawn anew wherever they stand
            "flag": lambda: draw.random() < 0.5,
            "dtype": lambda: draw.choice(_DTYPES),
        }
        super().__init__(a=a, low=low, high=low + length, length=length)

    def __missing__(self, hole: str) -> object:
        return self._fresh[hole]() if hole in self._fresh else self.setdefault(hole, self._fillers[hole]())
