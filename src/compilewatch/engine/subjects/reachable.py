"""Find the state that a call can reach, so that it can run on other tensors and leave no trace.

The Python objects are not copied, because locks and open files cannot be, and hooks and globals would still lead to the
originals. Their contents are noted instead, and can be put back, with other tensors if need be.
"""

import collections
import copy
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from compilewatch.engine.origins import Origin, origin_of_module
from compilewatch.engine.tensors import Function

# Of torch and the standard library, only the objects of these packages hold a model's state.
_STATEFUL_PACKAGES = ("torch.nn", "torch.optim", "torch.amp", "torch.distributions", "collections", "types", "argparse")
_MODULE_CONTENTS = ("_modules", "_parameters", "_buffers")
_RESERVED_NAMES = ("args", "kwargs", "output")


class Leaf(NamedTuple):
    role: str  # input, parameter or buffer
    value: Any


class Reachable:
    """The contents, at one moment, of all that `call` leads to. It holds a function, its args and its kwargs."""

    def __init__(self, call: list[Any]) -> None:
        self.call = call
        self.leaves: dict[str, Leaf] = {}  # by path: each tensor, and the user's own integers and lengths of lists
        self._contents: list[tuple[Callable[[Any], object], Any]] = []  # how to put something back, and what
        self._seen: dict[object, Any] = {}
        function, args, kwargs = call
        self._contents.append((functools.partial(_refill_list, call), tuple(call)))
        self._visit(args, "args", "input", is_users=True)
        self._visit(kwargs, "kwargs", "input", is_users=True)
        self._visit(function, "" if isinstance(function, torch.nn.Module) else "self", "buffer", is_users=True)

    def put_back(self) -> None:
        for put, contents in self._contents:
            put(contents)

    def instances_of(self, kind: type) -> list[Any]:
        return [each for each in self._seen.values() if isinstance(each, kind)]

    def with_tensors(self, change: Function) -> "Reachable":
        """Return the same contents with each tensor changed, and each NumPy array copied."""
        other, changed = copy.copy(self), dict[int, Any]()
        other._contents = [(put, _replaced(contents, change, changed)) for put, contents in self._contents]
        other.leaves = {
            path: Leaf(role, _replaced(each, change, changed)) for path, (role, each) in self.leaves.items()
        }
        return other

    def _visit(self, value: Any, path: str, role: str, is_users: bool) -> None:
        if isinstance(value, torch.Tensor):
            self._add_leaf(path, "parameter" if isinstance(value, torch.nn.Parameter) else role, value)
        elif type(value) is int and is_users:
            self._add_leaf(path, role, value)
        elif value is None or isinstance(value, str | int | float | types.ModuleType) or not self._is_new(value):
            return
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, types.MethodType):
            self._visit((value.__func__,), path, role, is_users)
            self._visit(value.__self__, path, role, is_users)
        elif isinstance(value, functools.partial):
            self._visit(value.func, path, role, is_users)
            self._visit((*value.args, value.keywords), f"{path}.args", role, is_users)
        elif isinstance(value, torch.Generator):
            self._contents.append((value.set_state, value.get_state()))
        elif isinstance(value, type):
            self._visit_class(value)
        else:
            self._visit_items(value, path, role, is_users)
            self._visit_attributes(value, path, "buffer" if isinstance(value, torch.nn.Module) else role)

    def _visit_items(self, value: Any, path: str, role: str, is_users: bool) -> None:
        if isinstance(value, dict):
            items = tuple(_dict_class(value).items(value))
            self._contents.append((functools.partial(_refill_dict, value), items))
            for position, (key, item) in enumerate(items):
                name = repr(key) if isinstance(key, str | int) else position  # an optimizer's keys are tensors
                self._visit(item, f"{path}[{name}]", role, is_users)
        elif isinstance(value, tuple | list | collections.deque):
            if not isinstance(value, tuple):
                self._contents.append((functools.partial(_refill_list, value), tuple(value)))
                self._visit(len(value), f"len({path})", role, is_users)
            for position, item in enumerate(value):
                self._visit(item, f"{path}[{position}]", role, is_users)

    def _visit_attributes(self, value: Any, path: str, role: str) -> None:
        kind, is_module = type(value), isinstance(value, torch.nn.Module)
        origin = origin_of_module(kind.__module__)
        if origin is Origin.FOUNDATION and not (is_module or kind.__module__.startswith(_STATEFUL_PACKAGES)):
            return
        attributes = dict(vars(value)) if kind.__dictoffset__ else {}
        if kind.__dictoffset__:
            self._contents.append((functools.partial(_refill_dict, vars(value)), tuple(attributes.items())))
        for name, slot in (
            item for owner in kind.__mro__ if "__slots__" in vars(owner) for item in vars(owner).items()
        ):
            if isinstance(slot, types.MemberDescriptorType) and hasattr(value, name):
                attributes[name] = getattr(value, name)
                self._contents.append((functools.partial(slot.__set__, value), attributes[name]))
        for name in _MODULE_CONTENTS if is_module else ():  # so that a path reads `norm.weight`
            if isinstance(contents := attributes.pop(name, None), dict):
                self._contents.append((functools.partial(_refill_dict, contents), tuple(contents.items())))
                attributes = contents | attributes
        for name, attribute in attributes.items():
            self._visit(attribute, f"{path}.{name}".lstrip("."), role, is_users=origin is Origin.USER)
        self._visit(kind, path, role, is_users=False)

    def _visit_class(self, kind: type) -> None:
        for owner in (each for each in kind.__mro__ if origin_of_module(each.__module__) is Origin.USER):
            for name, value in list(vars(owner).items()):
                if isinstance(value, types.FunctionType | staticmethod | classmethod | property):
                    self._visit(getattr(value, "fget", getattr(value, "__func__", value)), name, "buffer", True)
                elif not name.startswith("_") and isinstance(value, torch.Tensor | torch.nn.Module | int | list | dict):
                    put = functools.partial(_set_class_attribute, owner, name)
                    self._visit_variable((id(owner), name), put, f"{owner.__name__}.{name}", value, is_users=True)

    def _visit_function(self, function: types.FunctionType) -> None:
        origin = origin_of_module(function.__globals__.get("__name__"))
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            # Of one of torch's wrappers, only what it wraps is followed.
            if cell != types.CellType() and (origin is not Origin.FOUNDATION or callable(cell.cell_contents)):
                put = functools.partial(setattr, cell, "cell_contents")
                self._visit_variable(id(cell), put, name, cell.cell_contents, is_users=origin is Origin.USER)
        if origin is not Origin.USER:
            return
        for name in ("__defaults__", "__kwdefaults__"):
            put, path = functools.partial(setattr, function, name), f"{function.__name__}.{name}"
            self._visit_variable((id(function), name), put, path, getattr(function, name), is_users=True)
        self._visit_globals(function.__globals__, sorted(set(_names_in(function.__code__))), set())

    def _visit_globals(self, variables: dict[str, Any], names: list[str], visited: set[int]) -> None:
        """Visit those of a module's variables that some code names, and the same in the user's modules among them."""
        visited.add(id(variables))
        for name in (name for name in names if name in variables and not name.startswith("__")):
            value = variables[name]
            if not isinstance(value, types.ModuleType):
                put = functools.partial(variables.__setitem__, name)
                self._visit_variable((id(variables), name), put, name, value, is_users=True)
            elif origin_of_module(value.__name__) is Origin.USER and id(vars(value)) not in visited:
                self._visit_globals(vars(value), names, visited)

    def _visit_variable(
        self, key: object, put: Callable[[Any], None], name: str, value: Any, *, is_users: bool
    ) -> None:
        if key not in self._seen:
            self._seen[key] = value
            self._contents.append((put, value))
            self._visit(value, f"the variable {name}" if name in _RESERVED_NAMES else name, "buffer", is_users)

    def _is_new(self, value: Any) -> bool:
        is_new = id(value) not in self._seen
        self._seen[id(value)] = value  # kept alive, so that no id is used twice
        return is_new

    def _add_leaf(self, path: str, role: str, value: Any) -> None:
        """An input counts under each of its paths, and any other tensor under its first."""
        if role == "input" or type(value) is int or self._is_new(value):
            while path in self.leaves:  # two functions may have variables of one name
                path += "'"
            self.leaves[path] = Leaf(role, value)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _replaced(value: Any, change: Function, changed: dict[int, Any]) -> Any:
    """Change a tensor, or those in a value that cannot be changed in place. `changed` has the results so far, by id."""
    numpy = sys.modules.get("numpy")
    if isinstance(value, torch.Tensor) or (numpy and isinstance(value, numpy.ndarray)):
        if id(value) not in changed:
            changed[id(value)] = change(value) if isinstance(value, torch.Tensor) else value.copy("K")
        return changed[id(value)]
    if isinstance(value, functools.partial):
        args = _replaced(value.args, change, changed)
        keywords = _replaced(items := tuple(value.keywords.items()), change, changed)
        is_same = args is value.args and keywords is items
        return value if is_same else functools.partial(value.func, *args, **dict(keywords))
    if isinstance(value, tuple):
        items = tuple(_replaced(item, change, changed) for item in value)
        if not _are_same(items, value):
            return type(value)(items) if hasattr(value, "n_fields") else tuple.__new__(type(value), items)
    return value


def _are_same(first: Any, second: Any) -> bool:
    return len(first) == len(second) and all(a is b for a, b in zip(first, second, strict=True))


def _dict_class(value: dict[Any, Any]) -> Any:
    """Return the class whose methods to use. A subclass may refuse changes, as a model's output does."""
    return collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict


def _refill_dict(target: dict[Any, Any], items: tuple[tuple[Any, Any], ...]) -> None:
    base = _dict_class(target)
    if not _are_same(base.keys(target), [key for key, _ in items]):
        base.clear(target)
    for key, value in items:
        base.__setitem__(target, key, value)


def _refill_list(target: Any, items: tuple[Any, ...]) -> None:
    if not _are_same(target, items):
        base: Any = list if isinstance(target, list) else collections.deque
        base.clear(target)
        base.extend(target, items)


def _set_class_attribute(owner: type, name: str, value: Any) -> None:
    if vars(owner).get(name) is not value:  # an enum refuses even its own value
        setattr(owner, name, value)
