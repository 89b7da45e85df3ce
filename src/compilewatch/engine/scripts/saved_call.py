"""Load one call that `compilewatch watch` saved, as a model. Its model file is a copy of this code."""

import contextlib
import pickle
import re
import types
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import torch

from compilewatch.engine.cotangents import differentiable_outputs, seeded_cotangent
from compilewatch.engine.internals.program_settings import apply_settings
from compilewatch.engine.replay.descriptions import LengthPath, describe_object, describe_tensor
from compilewatch.engine.scripts.saved_state import Slot, reachable_slots, restored_afterwards, tensors_at
from compilewatch.engine.tensors import Function, Inputs, array_as_tensor, map_tensors, name_of_change

_ABOUT_THE_CALLS_OBJECTS = r"(^the (?!change).* of |^len\()(args|kwargs|output)\b|^(args|kwargs|output)\b.*\."


def build() -> tuple[Any, ...]:
    pickling: Any = types.SimpleNamespace(Unpickler=_Unpickler, __name__="pickle")
    call = torch.load(Path(__file__).with_name("call.pt"), _restore_device, pickling, weights_only=False)
    apply_settings(call["settings"])
    return SavedCall(call), call["args"], call["kwargs"]


def build_without_earlier_calls() -> tuple[Any, ...]:
    model, args, kwargs = build()
    model.as_in_program.keep_changes([])
    return model, args, kwargs


def _aspects(slot: Slot) -> dict[str, Any]:
    """Return a value and what describes it, under the names that the watcher gives them."""
    value, path = slot.get(), slot.path
    if isinstance(value, torch.Tensor):
        return {path: value, **describe_tensor(value, path)}
    if (tensor := array_as_tensor(value)) is not None:
        return {path: tensor}
    length = len(value) if isinstance(value, Collection) and getattr(value, "ndim", None) != 0 else None
    return {path: value, LengthPath.of(path): length, **describe_object(value, path)}


class SavedCall(torch.nn.Module):
    """Calls the function. The modules that it uses are children of this one, under the program's names for them."""

    def __init__(self, call: dict[str, Any]) -> None:
        super().__init__()
        self.function, self.as_in_program = call["function"], AsInProgram(call)
        slots = list(reachable_slots(self.as_in_program.roots))
        for slot in slots:
            if isinstance(module := slot.get(), torch.nn.Module) and module not in set(self.modules()):
                name = "".join(each if each.isalnum() else "_" for each in slot.path)
                while hasattr(self, name):
                    name += "_"
                self.add_module(name, module)
        known = set(self.parameters())
        for number, tensor in enumerate(tensors_at(slots)):
            if isinstance(tensor, torch.nn.Parameter) and tensor not in known:
                self.register_parameter(f"weight_{number}", tensor)

    def train(self, mode: bool = True) -> "SavedCall":
        """Leave each module in the mode that the program had set."""
        return self

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        output = self.function(*args, **kwargs)
        if self.as_in_program.blames_an_object:
            self.as_in_program.latest_call = {"args": args, "kwargs": kwargs, "output": output}
        return output


class AsInProgram:
    """What the program did around the call. A workload uses this in place of its own defaults."""

    def __init__(self, call: dict[str, Any]) -> None:
        self._call, self._is_float64 = call, False
        self.roots = [Slot(call, "function", "self"), *call["shared"]]
        self._changes = call["changes"]  # for each: the number of an earlier call, a place, and its value back then
        # The check itself compares the arguments and outputs, but not their attributes or what describes them.
        self.blames_an_object = bool(re.search(_ABOUT_THE_CALLS_OBJECTS, call["blamed"] or ""))
        self.latest_call: dict[str, Any] = {}
        for tensor, gradient in call["grads"]:  # pickle leaves them out
            tensor.grad = gradient
        # An error in a small update is lost in the tensor itself.
        updated = [slot for slot in reachable_slots(self.roots) if name_of_change(slot.path) == call["blamed"]]
        self._starts = [(slot, slot.get().detach().clone()) for slot in updated]

    def keep_changes(self, numbers: Collection[int]) -> None:
        """Let the earlier calls differ from the saved one in only these of the changes."""
        self._changes = [each for number, each in enumerate(self._call["changes"]) if number in numbers]

    def convert(self, dtype: torch.dtype) -> None:
        """Change the dtype of every tensor that the function can reach, and not only of its modules' own."""
        self._is_float64 = dtype == torch.float64
        for tensor in tensors_at(reachable_slots(self.roots)):
            if tensor.is_floating_point():
                tensor.data = tensor.data.to(dtype)

    @contextlib.contextmanager
    def context(self) -> Iterator[None]:
        """Enter the program's modes. That is outside of the compiled code, which makes a difference to autocast."""
        with torch.set_grad_enabled(self._call["is_grad_enabled"]), contextlib.ExitStack() as stack:
            for device, dtype in self._call["autocast"].items():
                stack.enter_context(torch.autocast(device, dtype, enabled=not self._is_float64))
            yield

    def make_earlier_calls(self, compiled: Function, inputs: Inputs) -> None:
        """Call the compiled function in the states in which the program had it compiled."""
        for number in dict.fromkeys(call for call, _, _ in self._changes):
            arguments: dict[Any, Any] = {**dict(enumerate(inputs[0])), **inputs[1]}
            roots = [*self.roots, Slot([arguments], 0, "arguments")]
            with restored_afterwards(roots), torch.random.fork_rng(), contextlib.ExitStack() as stack:
                for _, slot, value in (each for each in self._changes if each[0] == number):
                    place = Slot(arguments, slot.key, slot.path) if slot.owner is None else slot
                    stack.callback(place.set, place.get())
                    self._put_back(place, value)
                kwargs = {key: value for key, value in arguments.items() if isinstance(key, str)}
                with contextlib.suppress(Exception):  # a part of the changes may not fit the rest of the state
                    compiled(*(value for key, value in arguments.items() if key not in kwargs), **kwargs)

    def backward_arguments(self, outputs: Any) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        """Return the roots of the program's own backward pass, and the gradients that it sent into them."""
        if (saved := self._call["gradients"]) is None:  # the fault showed before that pass
            return [], []
        roots = differentiable_outputs(outputs)
        if saved:
            stored = {slot.path: slot.get() for slot in reachable_slots(self.roots)} if saved.keys() - roots else {}
            found = {name: roots.get(name, stored.get(name)) for name in saved}
            roots = {name: root for name, root in found.items() if root is not None and root.requires_grad} or roots
        gradients = [
            saved[name].to(root, copy=True)
            if name in saved and saved[name].shape == root.shape
            else seeded_cotangent(name, root)
            for name, root in roots.items()
        ]
        return list(roots.values()), gradients

    def blamed_state(self) -> dict[str, Any]:
        """Return what was wrong in the program. It need not belong to a module, and may only describe an object."""
        path = self._call["blamed"]
        for slot, start in self._starts:
            return {path: slot.get().detach() - start}
        latest = [Slot(self.latest_call, name, name) for name in self.latest_call]
        for slot in reachable_slots([*self.roots, *latest]) if path else ():
            if slot.path in path and isinstance(value := _aspects(slot).get(path), torch.Tensor | int | float | str):
                return {f"the program's {path.removeprefix('the ')}": value}
        return {}

    def _put_back(self, slot: Slot, earlier: Any) -> None:
        now = slot.get()
        earlier = map_tensors(self._with_values, earlier)
        are_tensors = isinstance(now, torch.Tensor) and isinstance(earlier, torch.Tensor)
        if are_tensors and (now.shape, now.dtype) == (earlier.shape, earlier.dtype) and 0 not in now.stride():
            now.data.copy_(earlier.data)  # the compiler may have kept this very tensor
        else:
            slot.set(earlier)

    def _with_values(self, tensor: torch.Tensor) -> torch.Tensor:
        """Of a large tensor of an earlier call, only the shape was kept."""
        if not tensor.is_meta:
            return tensor
        device = self._call["device"] if torch.cuda.is_available() else "cpu"
        return torch.zeros_like(tensor, device=device).requires_grad_(tensor.requires_grad)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return globals()[name] if module.startswith("compilewatch.") else super().find_class(module, name)


def _restore_device(storage: Any, location: str) -> Any:
    """Put what was on a GPU on this process's GPU, if it has one. What was on the CPU stays there."""
    return storage.cuda() if location.startswith("cuda") and torch.cuda.is_available() else storage
