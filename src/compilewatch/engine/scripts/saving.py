"""Save a recorded call, or one of its graphs, as a model file that `run` and `diagnose` accept."""

import importlib.util
import json
import linecache
import os
import re
import shutil
import sys
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from compilewatch.contract.names import Status
from compilewatch.engine.internals import saved_operators
from compilewatch.engine.internals.captured import CapturedGraph
from compilewatch.engine.internals.program_settings import INDUCTOR_CONFIG, Setting, changed_settings
from compilewatch.engine.origins import Origin, origin_of_module
from compilewatch.engine.replay.recording import Recording
from compilewatch.engine.saved_facts import MODEL_FILE_ENDING, SavedFacts
from compilewatch.engine.scripts import saved_call, saved_code
from compilewatch.engine.scripts.copy_source import copy_source
from compilewatch.engine.scripts.earlier_calls import EarlierCall, differences
from compilewatch.engine.scripts.graph_saving import GraphToSave, split_inputs
from compilewatch.engine.scripts.pickling import Namespace, ProgramPickler
from compilewatch.engine.scripts.saved_graph import SavedGraph
from compilewatch.engine.scripts.saved_state import Slot, reachable_slots, tensors_at
from compilewatch.engine.variant import Variant

_HEADING = """\
# A model file for one call that `compilewatch watch` saved from a program.
#
# call.pt, beside this file, has the compiled function or its graph, its arguments, torch's settings, and the weights
# and other state that it started from. It holds bytecode, so it needs the same version of Python, and like any pickle
# it can run code when it is loaded. call.json has the program's source files.
"""
# All that call.pt may refer to, with what it uses.
_COPIED = (
    *(saved_call.build_without_earlier_calls, SavedGraph, saved_code.same, saved_code.new_cell),
    *(saved_code.import_module, saved_code.new_function, saved_code.finish_function),
    *(saved_operators.find_operator, saved_operators.imported_definition),
    *(saved_operators.new_definition, saved_operators.register_definition),
)
_Change = tuple[int, Slot, Any]  # see `AsInProgram`


@dataclass(frozen=True)
class FailedCall:
    status: Status
    recording: Recording
    graph: CapturedGraph | None  # None if the recording is of the function's own Python
    settings: dict[str, Any]  # torch.compile's arguments
    place: tuple[str | None, int | None]
    trains: bool
    gradients: dict[str, torch.Tensor] | None  # what the program sent into its results, if its backward pass failed
    blamed: str | None  # the path of the wrong value
    earlier: list[EarlierCall]
    cache: str | None  # see `SavedFacts`


def save_case(folder: Path, failed: FailedCall) -> Path:
    """Write the model file, the call beside it, and a config with the program's compile settings. Return the first."""
    folder.mkdir(mode=0o700)  # it holds the user's inputs and weights
    file = folder / (re.sub(r"[^A-Za-z0-9]+", "_", folder.name.rpartition("-")[2]) + MODEL_FILE_ENDING)
    try:
        texts: dict[str, str] = {}
        call = _contents(failed, texts)
        try:
            _pickle(call, folder / "call.pt", failed, texts)
        except Exception:  # the call itself is worth more than the values that it no longer had
            _pickle(call := call | {"changes": []}, folder / "call.pt", failed, texts)
        _facts(failed, call, texts).write(folder)
        file.write_text(_HEADING + "\n\n\n".join(copy_source(*_COPIED)) + "\n", encoding="utf-8")
        (folder / "compilewatch.toml").write_text(_config(file.name, failed), encoding="utf-8")
        for each in folder.iterdir():
            each.chmod(0o600)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return file


def _contents(failed: FailedCall, texts: dict[str, str]) -> dict[str, Any]:
    """Return what call.pt holds."""
    recording, graph, gradients = failed.recording, failed.graph, failed.gradients
    roots = _as_call(recording.roots, graph)
    function = roots["self"]
    if graph:
        inner = {name for name in graph.changed_inputs if getattr(recording.roots[name], "grad_fn", None)}
        cloned = frozenset(number for number, name in enumerate(recording.roots) if name in inner)
        function = GraphToSave(graph.module, roots["self"], texts, cloned)
        positions = {name: f"output[{number}]" for number, name in enumerate(graph.output_names)}
        gradients = gradients and {positions[name]: each for name, each in gradients.items() if name in positions}
    shared = {} if graph else _users_names(recording)
    values = [*roots.values(), *(recording.shared_values[key][1] for key in shared)]
    tensors = tensors_at(reachable_slots([Slot([values], 0, "")]))
    return {
        "function": function,
        "args": roots["args"],
        "kwargs": roots["kwargs"],
        "shared": list(shared.values()),
        "grads": [(each, each.grad) for each in tensors if each.is_leaf and each.grad is not None],
        "changes": _changes(failed, roots, shared),
        "gradients": gradients,
        "blamed": None if graph or gradients is not None else failed.blamed,
        "autocast": recording.torch_state.autocast,
        "is_grad_enabled": recording.torch_state.is_grad_enabled,
        "settings": changed_settings(),
        "device": recording.device.type,
    }


def _as_call(roots: dict[str, Any], graph: CapturedGraph | None) -> dict[str, Any]:
    """Give a graph's inputs the form of a call's. Its weights take the place of the function."""
    if graph is None:
        return roots
    weights, args = split_inputs(roots)
    return {"self": weights, "args": args, "kwargs": {}}


def _users_names(recording: Recording) -> dict[tuple[int, str], Slot]:
    """Return the globals and class attributes of the user's own code that the call has used."""
    slots = {}
    for key, (name, _) in recording.shared_values.items():
        module = name.owner.__module__ if isinstance(name.owner, type) else name.owner.get("__name__")
        if module and origin_of_module(module) is Origin.USER:
            owner = name.owner if isinstance(name.owner, type) else Namespace(name.owner)
            slots[key] = Slot(owner, name.name, name.path)
    return slots


def _changes(failed: FailedCall, roots: dict[str, Any], shared: dict[tuple[int, str], Slot]) -> list[_Change]:
    """Return how each earlier call differed. An argument's slot has no owner, and is replaced whole."""
    changes: list[_Change] = []
    names = {f"v{number}": name for number, name in enumerate(failed.recording.roots)} if failed.graph else {}
    for number, earlier in enumerate(failed.earlier):
        then, seen = _as_call(earlier.roots, failed.graph), set[int]()
        found = list(differences(Slot((), 0, "self"), then["self"], roots["self"], seen))
        if failed.graph:
            found = [(Slot(slot.owner, slot.key, names.get(slot.key, slot.path)), value) for slot, value in found]
        for key in (key for key in shared if key in earlier.shared):
            found += differences(shared[key], earlier.shared[key], failed.recording.shared_values[key][1], seen)
        old, new = ({**dict(enumerate(each["args"])), **each["kwargs"]} for each in (then, roots))
        for name in (name for name in old if name in new):
            slot = Slot(None, name, name if isinstance(name, str) else f"args[{name}]")
            if any(differences(slot, old[name], new[name], set())):
                found.append((slot, old[name]))
        changes += [(number, slot, value) for slot, value in found]
    return changes


def _pickle(call: dict[str, Any], file: Path, failed: FailedCall, found_texts: dict[str, str]) -> None:
    class Pickler(ProgramPickler):
        shared_values = {key: value for key, (_, value) in failed.recording.shared_values.items()}
        texts, is_replayed = found_texts, failed.graph is None

    pickling: Any = types.SimpleNamespace(Pickler=Pickler, __name__="pickle")
    torch.save(call, file, pickle_module=pickling, pickle_protocol=4)


def _facts(failed: FailedCall, call: dict[str, Any], texts: dict[str, str]) -> SavedFacts:
    file, line = failed.place
    if file:
        texts.setdefault(file, "".join(linecache.getlines(file)))
    settings: list[Setting] = [each for each in call["settings"] if each.config]
    inductor = {
        each.name[len(INDUCTOR_CONFIG) + 1 :]: each.value for each in settings if each.config == INDUCTOR_CONFIG
    }
    return SavedFacts(
        status=failed.status,
        torch_version=torch.__version__,
        file=file,
        line=line,
        is_graph=failed.graph is not None,
        texts={name: text for name, text in texts.items() if text},
        changes=[slot.path for _, slot, _ in call["changes"]],
        inductor_options=_plain_values(inductor),
        undoing=[f"{each.name} = {each.default!r}" for each in settings if not callable(each.default)],
        cache=failed.cache,
    )


def _config(model_file: str, failed: FailedCall) -> str:
    recording, settings = failed.recording, _plain_values(failed.settings)
    lines = [f'models = ["{model_file}"]', 'stages = ["accuracy"]', 'variants = ["as-in-program"]']
    if importlib.util.find_spec("pydantic") and "COMPILEWATCH_IMAGE" not in os.environ:  # a stage can run here too
        lines += [f"python = {json.dumps(sys.executable, ensure_ascii=False)}"]
    # Training clears the gradients before each call, and a function that reads them needs its own.
    trains = failed.gradients is not None or (failed.trains and not recording.needs.gradients)
    lines += [f'modes = ["{"training" if trains else "inference"}"]', f'device = "{recording.device.type}"', ""]
    if failed.graph:
        settings["fullgraph"] = False  # Dynamo has already captured it whole, and a part may now run eagerly
        if any(type(each) is int for each in recording.roots.values()):  # sizes that Dynamo made dynamic
            settings["dynamic"] = True
    variant = Variant(**settings, options=_plain_values(failed.settings.get("options", {})))
    return "\n".join([*lines, variant.as_toml("as-in-program"), ""])


def _plain_values(values: dict[str, Any]) -> dict[str, Any]:
    return {key: each for key, each in values.items() if isinstance(each, str | int | float)}
