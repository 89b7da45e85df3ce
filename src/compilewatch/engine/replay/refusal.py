"""How a check gives up."""

from typing import Any, NoReturn


class CannotCheck(BaseException):
    """A call cannot be checked safely. The message completes "not checked, because ...", and `cure` says what helps.

    It is not an `Exception`, so that an `except Exception` in the function being replayed does not swallow it.
    """

    def __init__(self, reason: str, cure: str | None = None) -> None:
        super().__init__(reason)
        self.cure = cure


class TooLarge(CannotCheck):
    """The check would take more memory than it may."""

    def __init__(self) -> None:
        super().__init__(
            "there is too little memory beside the program", "Watch it once with a smaller batch or model."
        )


class NeedsCopies(CannotCheck):
    """A replay would change a tensor whose memory it shares with the program."""

    def __init__(self) -> None:
        super().__init__("it changes a tensor that was not copied")


class NeedsGradients(CannotCheck):
    """A replay may read a tensor's `grad`, which was not recorded."""

    def __init__(self) -> None:
        super().__init__("it uses a gradient that was not copied")


class OtherDraws(CannotCheck):
    """Eager and the compiled code may have used different random numbers."""

    def __init__(self) -> None:
        reason = "it draws random numbers, and eager could not be made to draw the same"
        super().__init__(reason, "Set watch.eager_random in the config. That changes the program's random numbers.")


class Unavailable:
    """Stands for an object that cannot be copied, such as a socket. A replay that uses it in any way is abandoned."""

    def __init__(self, type_name: str) -> None:
        object.__setattr__(self, "type_name", type_name)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise CannotCheck(f"it uses a {object.__getattribute__(self, 'type_name')}, which cannot be copied")

    __getattribute__ = __setattr__ = __call__ = __bool__ = __len__ = __iter__ = __next__ = __contains__ = _refuse
    __getitem__ = __setitem__ = __enter__ = __exit__ = __str__ = __format__ = _refuse
