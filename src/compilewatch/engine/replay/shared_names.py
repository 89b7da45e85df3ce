"""Give a replay its own values of globals and of class attributes.

A module or a class cannot be copied: every method refers to its module's globals, and `isinstance` needs the real
class. So while a replay runs, each name that its code mentions is bound to a copy, and afterwards it is bound back.
"""

import dis
import enum
import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from compilewatch.engine.origins import Origin, origin_of_module
from compilewatch.engine.replay.cached_functions import CACHED_FUNCTION
from compilewatch.engine.replay.closures import METHOD_WRAPPERS, KnownCode, carried_code, holds_data
from compilewatch.engine.replay.refusal import CannotCheck
from compilewatch.engine.replay.threads import frames_of_other_threads

MISSING = object()


@dataclass(frozen=True, eq=False)
class SharedName:
    """One name in a class, or in the dict of a module or function."""

    owner: type | dict[str, Any]
    name: str

    @property
    def key(self) -> tuple[int, str]:
        return id(self.owner), self.name

    @property
    def path(self) -> str:
        """How messages name it."""
        prefix = self.owner.__name__ if isinstance(self.owner, type) else self.owner.get("__name__", "function")
        return self.name if prefix == "__main__" else f"{prefix}.{self.name}"

    @property
    def is_users_global(self) -> bool:
        name = None if isinstance(self.owner, type) else self.owner.get("__name__")
        return name is not None and origin_of_module(name) is Origin.USER

    def get(self) -> Any:
        return _contents(self.owner).get(self.name, MISSING)

    def bind(self, value: Any) -> None:
        if self.get() is value:
            return
        if isinstance(self.owner, type):
            type.__delattr__(self.owner, self.name) if value is MISSING else type.__setattr__(*self._at, value)
        elif value is MISSING:
            del self.owner[self.name]
        else:
            self.owner[self.name] = value

    @property
    def _at(self) -> tuple[Any, str]:
        return self.owner, self.name


@dataclass(frozen=True)
class Footprint:
    """The namespaces that a replay has reached, and the names that its code mentions."""

    owners: list[Any]
    names: set[str]


class NameIsolation:
    """Rebinds names as a replay comes to need them. `private_value` returns the value to bind a name to."""

    def __init__(self, private_value: Callable[[SharedName], Any]) -> None:
        self._private_value = private_value
        self._mentioned = {"forward", "__call__"}  # the names in the code that has run; torch calls these two
        self._owners: dict[int, Any] = {}  # the namespaces that any code can reach through an attribute
        self._initial_names: dict[int, tuple[Any, set[str]]] = {}
        self._real_values: dict[tuple[int, str], tuple[SharedName, Any]] = {}
        self._known_code = KnownCode()

    def before_running(self, frame: types.FrameType) -> None:
        """Isolate the names that a frame's code mentions."""
        self._known_code.require_private_closure(frame)
        names = set(frame.f_code.co_names)
        new_names = names - self._mentioned
        self._mentioned |= names
        self._isolate(frame.f_globals, names)
        for module in filter(None, map(sys.modules.get, _imports_in(frame.f_code))):
            self.add_namespace(module)
        for owner in list(self._owners.values()):
            self._isolate(owner, new_names)

    def add_namespace(self, value: Any) -> None:
        """Note a class, module or function that the replay can reach."""
        if isinstance(value, type):
            classes = [] if issubclass(value, enum.Enum) else [*value.__mro__, *inspect.getmro(type(value))]
            owners: list[Any] = [each for each in classes if id(each) not in self._owners]
            owners = [each for each in owners if origin_of_module(each.__module__) is not Origin.FOUNDATION]
        elif isinstance(value, types.ModuleType):
            owners = [] if origin_of_module(vars(value).get("__name__")) is Origin.FOUNDATION else [vars(value)]
        else:
            self._known_code.add(value)
            owners = [vars(value)] if origin_of_module(value.__module__) is Origin.USER else []
        for owner in owners:
            self._owners[id(owner)] = owner
            self._isolate(owner, self._mentioned)
            if isinstance(owner, type) and origin_of_module(owner.__module__) is Origin.USER:
                self._isolate_methods(owner)

    def isolate(self, shared: SharedName) -> None:
        self._isolate(shared.owner, [shared.name])

    def isolate_as(self, footprint: Footprint, used: Iterable[SharedName]) -> None:
        """Isolate at once all that an earlier replay of the same call came to need."""
        self._mentioned |= footprint.names
        for owner in footprint.owners:
            self._isolate(owner, ())  # so that a name which the call creates there is removed again
        for each in used:
            self.isolate(each)

    def footprint(self) -> Footprint:
        return Footprint([owner for owner, _ in self._initial_names.values()], set(self._mentioned))

    def restore(self) -> None:
        del self._private_value  # it refers back to this object, which would keep the copies until a garbage collection
        for shared, value in self._real_values.values():
            shared.bind(value)
        for owner, initial in self._initial_names.values():
            for name in (_contents(owner).keys() - initial) & self._mentioned:
                if not isinstance(_contents(owner)[name], types.ModuleType):  # an import cannot be undone
                    SharedName(owner, name).bind(MISSING)

    def _isolate_methods(self, owner: type) -> None:
        """Isolate what each method carries. Python calls `__init__`, and autograd `backward`, without naming them."""
        for name, member in list(vars(owner).items()):
            if holds_data(member):
                self._isolate(owner, [name])
            else:
                for each in carried_code(member):
                    self.add_namespace(each)

    def _isolate(self, owner: Any, names: Iterable[str]) -> None:
        contents = _contents(owner)
        if id(owner) not in self._initial_names:
            self._initial_names[id(owner)] = owner, set(contents)
        for name in sorted(contents.keys() & names):
            shared, value = SharedName(owner, name), contents[name]
            is_new = name not in self._initial_names[id(owner)][1]
            if shared.key in self._real_values or is_new or _belongs_to_the_class(owner, name, value):
                continue
            self._real_values[shared.key] = shared, value
            if (private := self._private_value(shared)) is not value:
                if type(value) is not types.FunctionType and _is_used_by_another_thread(owner):
                    raise CannotCheck(f"it uses {shared.path}, which another thread of the program may use too")
                shared.bind(private)


@functools.lru_cache(maxsize=1 << 12)
def _imports_in(code: types.CodeType) -> list[str]:
    return [each.argval for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME"]


def _contents(owner: Any) -> Any:
    return vars(owner) if isinstance(owner, type) else owner


def _belongs_to_the_class(owner: Any, name: str, value: Any) -> bool:
    """Return whether this is one of Python's own attributes, a slot, or a method of a library's class."""
    if type(value) is types.FunctionType or type(value) in METHOD_WRAPPERS:
        return isinstance(owner, type) and origin_of_module(owner.__module__) is not Origin.USER
    is_descriptor = hasattr(type(value), "__get__") and type(value) is not CACHED_FUNCTION
    return name.startswith("__") or (isinstance(owner, type) and is_descriptor)


def _is_used_by_another_thread(owner: Any) -> bool:
    """Return whether another thread is in the middle of a function of that module."""
    return any(frame.f_globals is owner for frame in frames_of_other_threads())
