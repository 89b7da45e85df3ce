"""Copy everything that a function can reach, so that calling the copy changes nothing of the program's.

`copy.deepcopy` does not do here. It shares functions and so their closures, it runs each class's own `__getstate__`,
which may drop attributes, and it fails on a single open file that the function would never have used.
"""

import collections
import copy
import functools
import operator
import threading
import types
import weakref
from collections.abc import Callable
from typing import Any

import torch

from compilewatch.engine.internals import interception, replay
from compilewatch.engine.internals.tensor_kinds import own_attributes
from compilewatch.engine.replay import native_code
from compilewatch.engine.replay.cached_functions import CACHED_FUNCTION, CachedFunction, cached_results
from compilewatch.engine.replay.closures import METHOD_WRAPPERS, PLAIN, carried_code, holds_data
from compilewatch.engine.replay.descriptions import (
    LengthPath,
    describe_object,
    describe_tensor,
    has_hidden_state,
    type_path,
)
from compilewatch.engine.replay.iterators import VIEWS, build_iterator, mapping_behind, referent_of, walks_a_container
from compilewatch.engine.replay.refusal import CannotCheck, Unavailable
from compilewatch.engine.replay.shared_objects import SilentStream, is_output_stream, is_shared

_COMPARED = frozenset([type(None), bool, int, float, complex, str, bytes])
_CONTAINERS = (
    *(collections.OrderedDict, collections.defaultdict, dict, list, set, collections.deque),
    *(types.SimpleNamespace, threading.local),
)
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_TORCH_CONSTANTS = (
    torch.dtype,
    torch.device,
    torch.layout,
    torch.memory_format,
    torch.qscheme,
    torch.finfo,
    torch.iinfo,
)
_HOOK_TABLES = (dict, set, collections.OrderedDict)
_MODULE_CONTENTS = ("_modules", "_parameters", "_buffers")
_MAX_ITEMS = 100_000  # in one container
_MAX_OBJECTS = 500_000
_MAX_ARRAY_BYTES = 64 << 20


class Copier:
    """Copies values. An object that is reached twice is copied once.

    `on_namespace` is told of each class, module and function. Those are not copied: see shared_names.py.
    """

    def __init__(
        self,
        copy_tensor: Callable[[torch.Tensor], Any],
        on_namespace: Callable[[Any], None] = lambda owner: None,
    ) -> None:
        self._copy_tensor, self._on_namespace = copy_tensor, on_namespace
        self._copies: dict[int, Any] = {}  # by the id of the original
        self.originals: list[Any] = []  # kept alive, so that no id is used twice
        self._first_paths: dict[int, str] = {}  # by the id of a copy that can change
        # Each original tensor and plain value, and what describes each object, by a path such as `self.norm.weight`.
        self.leaves: dict[str, Any] = {}
        self.cached_functions: list[CachedFunction] = []  # the copies
        self.has_stand_ins = False  # whether a copy is of another class, and may lack something

    def copy_of(self, original: Any) -> Any:
        """Return the copy that was made of an object."""
        return self._copies[id(original)]

    def tensors(self) -> dict[str, torch.Tensor]:
        return {path: leaf for path, leaf in self.leaves.items() if issubclass(type(leaf), torch.Tensor)}

    def copy(self, value: Any, path: str) -> Any:
        kind = type(value)
        if kind in _COMPARED or issubclass(kind, torch.Tensor):
            self.leaves[path] = value
        if kind is Unavailable or (kind in PLAIN and kind is not range):
            return value
        if id(value) not in self._copies:
            if len(self.originals) > _MAX_OBJECTS:
                raise CannotCheck(f"it can reach over {_MAX_OBJECTS:,} Python objects")
            self.originals.append(value)
            self._copies[id(value)] = self._copy_by_kind(value, kind, path)
        elif kind is tuple:  # Python shares equal tuples at will, so each place that holds one lists its leaves
            self._copy_tuple(value, kind, path)
        self._describe(value, result := self._copies[id(value)], path)
        self.has_stand_ins |= type(result) not in (kind, Unavailable)
        return result

    def _describe(self, value: Any, result: Any, path: str) -> None:
        kind = type(result)
        if issubclass(type(value), torch.Tensor):
            self.leaves |= describe_tensor(value, path)
        elif kind in _HOOK_TABLES and not result and path.rpartition(".")[2].startswith("_"):
            return  # each module has a dozen
        elif id(result) in self._first_paths and (first := self._first_paths[id(result)]) != path:
            self.leaves[type_path(path)] = f"the same object as {first}"
        else:
            self.leaves |= describe_object(result, path)

    def _copy_by_kind(self, value: Any, kind: type, path: str) -> Any:
        if kind in _HOOK_TABLES and not value:  # each module has a dozen
            return kind()
        if kind in (dict, list, set, collections.OrderedDict):
            return self._copy_object(value, kind, path)
        if issubclass(kind, torch.Tensor):
            return self._copy_tensor_and_attributes(value, path)
        if issubclass(kind, type) and native_code.is_native_class(value):
            return Unavailable(f"class {value.__name__} from a C extension")
        if kind is types.ModuleType and value.__name__ == "ctypes":
            return Unavailable("C library")
        if issubclass(kind, type | types.ModuleType):
            self._on_namespace(value)
            return value
        if issubclass(kind, tuple | frozenset):
            return self._copy_tuple(value, kind, path)
        if kind is types.FunctionType:
            return self._copy_function(value, path)
        if kind in METHOD_WRAPPERS:
            return self._copy_wrapped_method(value, kind, path)
        if (bound := self._copy_bound_callable(value, kind, path)) is not None:
            return bound
        if issubclass(kind, torch.nn.parallel.DistributedDataParallel):
            if replay.will_receive_buffers(value):
                raise CannotCheck("DistributedDataParallel first replaces its buffers with those of rank 0")
            return self.copy(value.module, path)  # on this rank, that computes the same
        if is_shared(value, kind):
            return value
        if kind.__module__.startswith("triton."):  # a kernel writes to memory without any operator
            return Unavailable("Triton kernel")
        if issubclass(kind, torch.utils.data.Dataset | torch.utils.data.DataLoader) or hasattr(kind, "__del__"):
            return SilentStream(value) if is_output_stream(value) else Unavailable(kind.__name__)
        return self._copy_object(value, kind, path)

    def _copy_tensor_and_attributes(self, tensor: torch.Tensor, path: str) -> Any:
        result = self._copies[id(tensor)] = self._copy_tensor(tensor)
        if type(result) is Unavailable:
            return result
        if tensor.is_leaf and tensor.grad is not None and result.grad is not None:
            self.leaves[f"{path}.grad"] = tensor.grad
            self.originals.append(tensor.grad)
            self._copies.setdefault(id(tensor.grad), result.grad)
        copies = {name: self._copy_attribute(each, path, name) for name, each in own_attributes(tensor).items()}
        if result is not tensor:
            vars(result).update(copies)
        return result

    def _copy_object(self, value: Any, kind: type, path: str) -> Any:
        """Copy a container, or an instance of a class that is written in Python."""
        base: Any = next((each for each in _CONTAINERS if issubclass(kind, each)), object)
        if hasattr(base, "__len__") and base.__len__(value) > _MAX_ITEMS:
            return Unavailable(f"{kind.__name__} of over {_MAX_ITEMS:,} items")
        try:
            result = self._copies[id(value)] = base.__new__(kind)
        except TypeError:
            return self._copy_native(value, kind, path)
        self._first_paths[id(result)] = path
        if hasattr(base, "__len__") and (length := base.__len__(value)):
            self.leaves[LengthPath.of(path)] = length
        if issubclass(base, dict):
            owner, _, attribute = path.rpartition(".")
            for position, (key, item) in enumerate(list(base.items(value))):
                name = repr(key) if type(key) in (str, int) else position  # an optimizer's keys are tensors
                key_copy = key if type(key) in PLAIN else self._copy_unnamed(key, f"list({path})[{position}]")
                item_path = f"{owner}.{key}" if attribute in _MODULE_CONTENTS else f"{path}[{name}]"
                base.__setitem__(result, key_copy, self.copy(item, item_path))
        elif base is set:
            base.__init__(result, [self._copy_unnamed(item, f"list({path})[]") for item in list(base.__iter__(value))])
        elif base in (list, collections.deque):
            items = [self.copy(item, f"{path}[{position}]") for position, item in enumerate(list(base.__iter__(value)))]
            base.__init__(result, items, *([value.maxlen] if base is collections.deque else []))
        if base is collections.defaultdict:
            result.default_factory = self.copy(value.default_factory, f"{path}.default_factory")
        if kind not in (dict, list, set):
            self._copy_attributes(value, result, base, path)
        return result

    def _copy_unnamed(self, value: Any, path: str) -> Any:
        """Copy a value without listing its leaves. A set's member, for example, has no path that always leads to it."""
        known = len(self.leaves)
        result = self.copy(value, path)
        while len(self.leaves) > known:
            self.leaves.popitem()
        return result

    def _copy_attributes(self, value: Any, result: Any, base: Any, path: str) -> None:
        self._on_namespace(type(value))
        if type(value).__dictoffset__ or base is threading.local:
            attributes = base.__getattribute__(value, "__dict__")
            if attributes is value:  # a dict that offers its items as attributes
                base.__setattr__(result, "__dict__", result)
            else:
                copies = {name: self._copy_attribute(each, path, name) for name, each in list(attributes.items())}
                base.__getattribute__(result, "__dict__").update(copies)
        for owner in (each for each in type(value).__mro__ if "__slots__" in vars(each)):
            for name, slot in vars(owner).items():
                if isinstance(slot, types.MemberDescriptorType):
                    try:
                        contents = slot.__get__(value)
                    except AttributeError:  # it is empty; `hasattr` would ask the class's own `__getattr__` instead
                        continue
                    slot.__set__(result, self.copy(contents, f"{path}.{name}"))

    def _copy_attribute(self, value: Any, owners_path: str, name: Any) -> Any:
        copy = self._copy_unnamed if replay.is_dynamos_attribute(str(name)) else self.copy
        return copy(value, f"{owners_path}.{name}")

    def _copy_tuple(self, value: Any, kind: type, path: str) -> Any:
        base: Any = tuple if issubclass(kind, tuple) else frozenset
        copy_item = self.copy if base is tuple else self._copy_unnamed
        items = [copy_item(item, f"{path}[{position}]") for position, item in enumerate(base.__iter__(value))]
        if all(item is original for item, original in zip(items, base.__iter__(value), strict=True)):
            return value
        return kind(items) if hasattr(kind, "n_fields") else base.__new__(kind, items)  # as in torch.return_types

    def _copy_function(self, function: Any, path: str) -> Any:
        """Return a function with its own closure and defaults, or the same one if those hold no data."""
        if original := interception.original_of(function):
            return self.copy(original, path)
        if not holds_data(function):
            return self._share_code(function)
        self._on_namespace(function)
        code, cells = function.__code__, function.__closure__ or ()
        new_cells = [cell for cell in cells if id(cell) not in self._copies]  # two functions may share a variable
        self._copies |= {id(cell): types.CellType() for cell in new_cells}
        closure = tuple(self._copies[id(cell)] for cell in cells)
        result = self._copies[id(function)] = types.FunctionType(code, function.__globals__, closure=closure)
        for name, cell in zip(code.co_freevars, cells, strict=True):
            if any(cell is each for each in new_cells) and cell != types.CellType():
                is_taken = any(each == name or each.startswith((f"{name}.", f"{name}[")) for each in self.leaves)
                own_path = f"{path}.<{name}>" if is_taken else name
                self._copies[id(cell)].cell_contents = self.copy(cell.cell_contents, own_path)
        for name in ("__defaults__", "__kwdefaults__", "__dict__", "__name__", "__qualname__", "__module__"):
            setattr(result, name, self.copy(getattr(function, name), f"{path}.{name}"))
        return result

    def _copy_wrapped_method(self, method: Any, kind: type, path: str) -> Any:
        if not holds_data(method):
            return self._share_code(method)
        result = kind(*(self.copy(getattr(method, name), f"{path}.{name}") for name in METHOD_WRAPPERS[kind]))
        if kind is functools.cached_property:
            result.attrname = method.attrname
        return result

    def _share_code(self, function: Any) -> Any:
        for each in carried_code(function):
            self._on_namespace(each)
        return function

    def _copy_bound_callable(self, value: Any, kind: type, path: str) -> Any:
        """Copy a callable that holds on to other objects. Return None if the value is no such thing."""
        if kind is types.MethodType:
            return kind(self.copy(value.__func__, f"{path}.__func__"), self.copy(value.__self__, path))
        if kind is types.BuiltinFunctionType and value.__module__ and not native_code.is_harmless_function(value):
            return Unavailable(f"function {value.__name__} from a C extension")
        if kind in (types.BuiltinMethodType, types.MethodWrapperType):
            owner = self.copy(value.__self__, path) if value.__name__ != "apply" and value.__module__ is None else None
            if type(owner) is Unavailable:
                return owner
            is_copied = owner is not None and owner is not value.__self__
            return getattr(owner, value.__name__) if is_copied else value
        if kind is functools.partial:
            parts = {name: self.copy(getattr(value, name), f"{path}.{name}") for name in ("func", "args", "keywords")}
            return kind(parts["func"], *parts["args"], **parts["keywords"])
        if kind in (CACHED_FUNCTION, CachedFunction):  # the program's cache must not get a replay's results
            result = self._copies[id(value)] = CachedFunction()
            result.original = value.original if kind is CachedFunction else value
            result.__wrapped__ = self.copy(value.__wrapped__, path)
            self.cached_functions.append(result)
            result.results = self._copy_unnamed(cached_results(value), f"the cache of {path}")
            return result
        if kind is weakref.ref:
            return value if value() is None else weakref.ref(self.copy(value(), path))
        if kind in weakref.ProxyTypes:
            referent = referent_of(value)
            return value if referent is None else weakref.proxy(self.copy(referent, path))
        return None

    def _copy_native(self, value: Any, kind: type, path: str) -> Any:
        """Copy an object whose class is written in C, if it is of a kind that is known."""
        package = kind.__module__.partition(".")[0]
        if kind in _LOCKS:
            return _LOCKS[kind]()
        if kind in VIEWS:
            copied = self.copy(mapping_behind(value), f"{path}.mapping")
            return copied if type(copied) is Unavailable else VIEWS[kind](copied)
        if kind.__name__ == "ndarray" and package == "numpy":
            return (
                self._copy_array(value, path) if value.nbytes <= _MAX_ARRAY_BYTES else Unavailable("very large array")
            )
        if has_hidden_state(kind):
            return copy.deepcopy(value)
        if not native_code.is_harmless_module(package) and not hasattr(kind, "__members__"):
            return Unavailable(kind.__name__)
        if hasattr(kind, "__next__"):
            try:
                recipe = value.__reduce__()
            except TypeError:
                return Unavailable(kind.__name__)
            if walks_a_container(value, recipe) and (remaining := operator.length_hint(value)):
                self.leaves[LengthPath.of(path)] = remaining
            return self._copy_iterator(value, recipe, path)
        is_constant = issubclass(kind, _TORCH_CONSTANTS) or hasattr(kind, "__members__")  # the latter is a C++ enum
        is_constant |= package in ("builtins", "numpy") and not hasattr(kind, "__setitem__")
        is_function = callable(value) and package != "weakref" and not issubclass(kind, torch.ScriptObject)
        return value if is_constant or is_function else Unavailable(kind.__name__)

    def _copy_array(self, array: Any, path: str) -> Any:
        return array.copy("K")

    def _copy_iterator(self, value: Any, recipe: Any, path: str) -> Any:
        return build_iterator(recipe, lambda part: self.copy(part, path))
