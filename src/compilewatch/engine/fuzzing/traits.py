"""Describe a program by what could matter to a fault. Generation avoids the traits of known faults."""

import re

from compilewatch.engine.fuzzing.program import GeneratedProgram

_KINDS_OF_DTYPE = {"float16": "half", "bfloat16": "half", "int8": "small", "uint8": "small", "int16": "small"}
_CALLED = re.compile(r"\.(\w+)\(|(?<=[ )}\]])(//|\*\*|[-+*/%@])=? ")
_SCAFFOLDING = {"size", "dim", "gt"}  # the templates use these only to prepare arguments


def traits_of(program: GeneratedProgram) -> frozenset[str]:
    return frozenset({*(each.template for each in program.statements), *circumstances_of(program)})


def circumstances_of(program: GeneratedProgram) -> set[str]:
    """Return the traits that are not statements."""
    traits = set()
    if program.trains:
        traits.add("gradients")
    if program.calls[1:]:
        traits.add("several calls")
    for each in program.inputs:
        if each.base:
            traits.add("inputs that share memory")
        elif each.view:
            traits.add("an expanded input" if "expand" in each.view else "an input that is a view")
        if "data" in each.values:
            traits.add("values that are not finite")
        if each.dtype != "float32":
            traits.add(f"{_KINDS_OF_DTYPE.get(each.dtype, each.dtype)} dtype")
    return traits


def operators_of(template: str) -> list[str]:
    """Return the names of the functions that a template calls, and its symbols."""
    names = [name or symbol for name, symbol in _CALLED.findall(template) if name not in _SCAFFOLDING]
    if re.match(r"\{a\}\[", template):
        names.insert(0, "setitem" if re.search(r"\] [+*]?= ", template) else "getitem")
    return names
