"""A reduced failure with its cause, the rule by which two are the same, and the searches that lead to one."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from compilewatch.contract.names import Layer, Status
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.fuzzing.program import GeneratedProgram
from compilewatch.engine.fuzzing.reducing import PLAIN, reduce
from compilewatch.engine.fuzzing.running import check_program
from compilewatch.engine.fuzzing.templates import templates_of
from compilewatch.engine.fuzzing.traits import circumstances_of, operators_of
from compilewatch.engine.internals.overruns import guarded_buffers
from compilewatch.engine.internals.switches import Switch, switching_off
from compilewatch.engine.scripts.copy_source import copy_source
from compilewatch.engine.scripts.minimal_running import ScriptRun, execute_module, finish_script, output_of_failure
from compilewatch.engine.scripts.minimal_script import CHECK_FOR_OVERRUNS, returning_aliases
from compilewatch.engine.search.blame import find_faulty_layer
from compilewatch.engine.search.culprit import CulpritSearch
from compilewatch.engine.search.trials import Search, Trials
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.variant import LAYER_BACKENDS

FAULTS = ("mismatch", "error", "crash")


@dataclass(frozen=True)
class Fault:
    """A program that fails, of which every statement and circumstance is needed for that."""

    program: GeneratedProgram
    status: Status
    kind: str | None
    raised_by: tuple[str, ...]
    layer: Layer
    culprit: tuple[Switch, ...] = ()  # none, if no part of the compiler can be turned off to cure it

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """Undo `fields`."""
        program, culprit = (
            GeneratedProgram.from_fields(fields["program"]),
            tuple(Switch(**each) for each in fields["culprit"]),
        )
        return cls(program, fields["status"], fields["kind"], tuple(fields["raised_by"]), fields["layer"], culprit)

    def fields(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))  # type: ignore[no-any-return]

    @property
    def operators(self) -> list[str]:
        """Those that no plain statement could replace."""
        templates = (each.template for each in self.program.statements if each.template not in PLAIN)
        return list(dict.fromkeys(name for template in templates for name in operators_of(template)))

    @property
    def subject(self) -> str:
        """What the fault needs, in a few words."""
        return ", ".join(self.operators or sorted(circumstances_of(self.program)) or ["any write"])

    @property
    def cause(self) -> str:
        return " and ".join(map(str, self.culprit)) or f"layer {self.layer}"

    @property
    def name(self) -> str:
        return hashlib.sha256(repr(self.program).encode()).hexdigest()[:8]

    def is_like(self, other: "Fault") -> bool:
        """Return whether one mend would probably cure both. Where that is in doubt, it errs towards yes."""
        if (self.subject, self.cause) == (other.subject, other.cause):
            return True
        if self.raised_by and other.raised_by:
            return self.raised_by == other.raised_by
        if (self.layer, self.kind == "aliasing") != (other.layer, other.kind == "aliasing"):
            return False
        if self.culprit and self.culprit == other.culprit:
            return True
        if self.status != other.status or circumstances_of(self.program) != circumstances_of(other.program):
            return False
        mine, theirs = self._telling_operators, other._telling_operators
        if self.culprit and other.culprit:
            # A fault in how any operator is generated is cured by leaving that operator to eager, whichever it is.
            return not (mine and theirs) and bool(circumstances_of(self.program))
        return not (mine and theirs) or not mine.isdisjoint(theirs)

    @property
    def _telling_operators(self) -> set[str]:
        """The layers before Inductor treat all views alike, and all writes."""
        families = ("view", "write") if self.layer in ("dynamo", "aot_autograd") else ()
        alike = {template for family in families for line in templates_of(family) for template in line}
        templates = {each.template for each in self.program.statements} - {*alike, *PLAIN}
        return {name for template in templates for name in operators_of(template)}


def check_alone(
    program: GeneratedProgram, model: Model, folder: Path, backend: str | None = None, switch_off: str = ""
) -> Verdict:
    """Return the verdict on a program. `switch_off` is code that changes the compiler first, for this whole process."""
    compiler = model.compiler(folder, backend)
    execute_module(switch_off, "switches")
    return check_program(program, model, compiler)


def check_once(
    program: GeneratedProgram, model: Model, trials: Trials, backend: str | None = None, switch_off: str = ""
) -> Search[Verdict]:
    """Run `check_alone` as a trial."""
    return trials.run(None, partial(check_alone, program, model, trials.new_folder(), backend, switch_off))


def reduced_fault(program: GeneratedProgram, seen: Verdict, model: Model, trials: Trials) -> Search[Fault | None]:
    """Reduce a failure under the first layer that shows it, which is the quickest. None if it does not fail alone."""
    layer = yield from find_faulty_layer(model, seen.status, trials, partial(check_program, program))
    if layer is None:
        return None
    check = partial(check_once, model=model, trials=trials, backend=LAYER_BACKENDS.get(layer))
    if (verdict := (yield from check(program))).status not in FAULTS:
        return None
    program, verdict = yield from reduce(program, verdict, check)
    return Fault(program, verdict.status, verdict.kind, verdict.raised_by, layer)


def with_culprit(fault: Fault, verdict: Verdict, model: Model, trials: Trials) -> Search[Fault]:
    """Return the fault with the parts of the compiler whose removal cures it. One that it has is tried first."""
    if not model.variant.uses_inductor:
        return fault

    def check(switches: list[Switch]) -> Search[Verdict]:
        return check_once(fault.program, model, trials, switch_off=switching_off(switches))

    if fault.culprit and (yield from check(list(fault.culprit))).passed:
        return fault
    compile_once = partial(check_alone, fault.program, model, trials.new_folder())
    culprit = yield from CulpritSearch(trials, verdict, fault.layer, check, compile_once).next_cure()
    return replace(fault, culprit=tuple(culprit or ()))


def script_output(
    program: GeneratedProgram, model: Model, verdict: Verdict, path: Path, trials: Trials
) -> Search[str | None]:
    """Write the program as a script, and return what that prints as it fails. If it does not fail, remove it again."""
    ran = yield from trials.run(None, partial(_write_script, program, model, verdict, path))
    if (output := output_of_failure(ran, verdict)) is None:
        path.unlink(missing_ok=True)
    return output


def _write_script(program: GeneratedProgram, model: Model, verdict: Verdict, path: Path) -> ScriptRun:
    ending = [f"return {verdict.tensor if verdict.tensor and verdict.kind != 'structure' else 'output'}"]
    if verdict.kind == "aliasing":
        ending = returning_aliases([*(each.name for each in program.inputs), "*output"])
    device = repr(model.device.torch_device) if model.device.is_accelerator else None
    text = program.script_definitions("DEVICE" if model.variant.is_interpreted else device, ending)
    if model.variant.backend_module:
        text = f"import {model.variant.backend_module}\n{text}"
    if verdict.kind == "overrun":
        imports, source = copy_source(guarded_buffers)
        text = f"{imports}\n{text}\n\n\n{CHECK_FOR_OVERRUNS}\n\n\n{source}"
    return finish_script(text, model.variant.compile_call("function"), model.variant, verdict, path, [])
