"""Compile inside a user's process, apart from what that process has compiled or will compile.

`torch.compiler.reset` would do that too, but it would throw away all the user's compiled code.
"""

import contextlib
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any
from unittest.mock import patch

import torch
from torch._C._dynamo import eval_frame
from torch._dynamo import convert_frame, pgo
from torch._inductor import config


class SeparateCompiles:
    """Give `keywords` to each torch.compile inside `active`."""

    def __init__(self) -> None:
        self._can_isolate = "isolate_recompiles" in inspect.signature(torch.compile).parameters
        self.keywords: dict[str, Any] = {"isolate_recompiles": True} if self._can_isolate else {}
        self._must_reset: dict[int, tuple[CodeType, bool]] = {}  # for each code object that has been compiled

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        compile_frame = convert_frame._compile

        def note_and_compile(code: CodeType, *args: Any, **kwargs: Any) -> Any:
            # The user's own compiled versions can stay if ours do not count towards their recompile limit.
            can_stay = self._can_isolate and eval_frame._debug_get_cache_entry_list(code)
            self._must_reset.setdefault(id(code), (code, not can_stay))
            return compile_frame(code, *args, **kwargs)

        with (
            patch.object(convert_frame, "_compile", note_and_compile),
            patch.object(pgo, "_CODE_STATE", None),  # the sizes seen so far, which make later compiles dynamic
            config.patch(freezing=config.freezing),  # a variant may set it
        ):
            try:
                yield
            finally:
                self.forget()

    def forget(self) -> None:
        """Drop what has been compiled so far."""
        for code, must_reset in self._must_reset.values():
            if must_reset:
                eval_frame.reset_code(code)
        pgo._CODE_STATE = None


@contextlib.contextmanager
def without_reusing_code() -> Iterator[None]:
    """Keep Dynamo from running code that an earlier torch.compile with equal arguments has made."""
    with (
        patch.object(torch._TorchCompileInductorWrapper, "__eq__", lambda a, b: a is b),
        patch.object(torch._TorchCompileWrapper, "__eq__", lambda a, b: a is b),
    ):
        yield
