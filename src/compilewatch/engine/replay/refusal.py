"""How a check gives up."""

from typing import Any, NoReturn


class CannotCheck(BaseException):
    """A call cannot be checked safely. The message completes "not checked, because ...".

    It is not an `Exception`, so that an `except Exception` in the function being replayed does not swallow it.
    """


class Unavailable:
    """Stands for an object that cannot be copied, such as a socket. A replay that uses it in any way is abandoned."""

    def __init__(self, type_name: str) -> None:
        object.__setattr__(self, "type_name", type_name)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise CannotCheck(f"it uses a {object.__getattribute__(self, 'type_name')}, which cannot be copied")

    __getattribute__ = __setattr__ = __call__ = __bool__ = __len__ = __iter__ = __next__ = __contains__ = _refuse
    __getitem__ = __setitem__ = __enter__ = __exit__ = __str__ = __format__ = _refuse
