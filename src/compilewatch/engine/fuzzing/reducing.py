"""Make a failing program smaller and plainer, until all that is left is needed for its fault."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.fuzzing.program import GeneratedProgram, Input, Statement
from compilewatch.engine.search.trials import Search

# If a fault stays when one of these takes a statement's place, that statement's own operator is not its cause.
PLAIN_WRITE, PLAIN_VALUE, PLAIN_VIEW = "{a}.add_(1)", "{a} + 1", "{a}[:]"
PLAIN = (PLAIN_WRITE, PLAIN_VALUE, PLAIN_VIEW)


def reduce(
    program: GeneratedProgram, fault: Verdict, check: Callable[[GeneratedProgram], Search[Verdict]]
) -> Search[tuple[GeneratedProgram, Verdict]]:
    """Return the reduced program and its verdict. A step that has failed once is not tried again."""
    tried: set[object] = set()
    while True:
        for step, candidate in _simpler(program, fault):
            if step in tried or (candidate := _without_unused(candidate)) == program or not candidate.statements:
                continue
            tried.add(step)
            if (verdict := (yield from check(candidate))).shows(fault):
                program, fault = candidate, verdict
                break
        else:
            return program, fault


def _simpler(program: GeneratedProgram, fault: Verdict) -> Iterator[tuple[object, GeneratedProgram]]:
    """Yield programs that are one step simpler, the largest steps first. Each comes with a name for its step."""
    if fault.kind != "gradient" and not fault.raised_in_backward:
        yield "no gradients", replace(program, trains=False)
    yield "one call", replace(program, calls=program.calls[-1:])
    if fault.kind != "aliasing" and (wrong := re.match(r"output\[(\d+)\]", fault.tensor or "")):
        yield "only the wrong output", replace(program, outputs=(program.outputs[int(wrong[1])],))
    for name in reversed(program.outputs):
        yield ("no output", name), replace(program, outputs=tuple(each for each in program.outputs if each != name))
    for statement in reversed(program.statements):
        yield from _without(statement, program)
    plain = tuple(_plain_input(each, program) for each in program.inputs)
    yield "plain inputs", replace(program, inputs=plain)
    for index, each in enumerate(program.inputs):
        changes = {"layout": replace(plain[index], dtype=each.dtype), "dtype": replace(each, dtype="float32")}
        for kind, simple in changes.items():
            inputs = (*program.inputs[:index], simple, *program.inputs[index + 1 :])
            yield (kind, each.name), replace(program, inputs=inputs)
    for statement in program.statements:
        yield from _made_plain(statement, program)


def _without(statement: Statement, program: GeneratedProgram) -> Iterator[tuple[object, GeneratedProgram]]:
    """Leave a statement out. Its value becomes an input, or its operand takes its place."""
    others = tuple(each for each in program.statements if each is not statement)
    if not (name := statement.name):
        yield ("no write", statement.template, statement.name), replace(program, statements=others)
        return
    operands = [each for each in statement.uses if each[0] in "xt"]
    outputs = tuple(each for each in program.outputs if each != name)
    if not any(name in each.uses for each in others):
        outputs += tuple(each for each in operands if each[0] == "t" and each not in outputs)
        yield ("its operands", name), replace(program, statements=others, outputs=outputs)
        return
    taken = max((int(each.name[1:]) for each in program.inputs), default=-1)
    values = max((each.values for each in program.inputs), key=len, default="") if "float" in statement.dtype else ""
    new = Input(f"x{taken + 1}", statement.shape, taken + 1, values, statement.dtype)
    for source in (new.name, *operands[:1]):
        renamed = tuple(replace(each, code=re.sub(rf"\b{name}\b", source, each.code)) for each in others)
        step = (name, "an input" if source == new.name else "its operand")
        yield step, replace(program, inputs=(*program.inputs, new), statements=renamed, outputs=outputs)


def _made_plain(statement: Statement, program: GeneratedProgram) -> Iterator[tuple[object, GeneratedProgram]]:
    operand = next((each for each in statement.uses if each[0] in "xt"), None)
    if statement.template in PLAIN or not operand:
        return
    is_used = any(statement.name in each.uses for each in program.statements)
    for template in (PLAIN_VALUE, PLAIN_VIEW)[: 1 + is_used] if statement.name else (PLAIN_WRITE,):
        plain = replace(statement, template=template, code=template.format(a=operand))
        statements = tuple(plain if each is statement else each for each in program.statements)
        yield (template, statement.template, statement.name), replace(program, statements=statements)


def _plain_input(given: Input, program: GeneratedProgram) -> Input:
    """Return a contiguous float32 input of the same shape, with finite values and memory of its own."""
    if given.base:
        base = next(each for each in program.inputs if each.name == given.base)
        return replace(base, name=given.name, view=base.view + given.view, seed=base.seed + 1)
    return Input(given.name, given.shape, given.seed, "" if "data" in given.values else given.values)


def _without_unused(program: GeneratedProgram) -> GeneratedProgram:
    needed, statements = set(program.outputs), list[Statement]()
    for each in reversed(program.statements):
        if each.name is None or each.name in needed:
            statements.insert(0, each)
            needed.update(each.uses)
    needed.update(each.base for each in program.inputs if each.base and each.name in needed)
    inputs = tuple(each for each in program.inputs if each.name in needed)
    return replace(program, inputs=inputs, statements=tuple(statements))
