"""What the modes of torch.compile stand for. Importing this does not import the compiler."""

from typing import Any


def mode_options(mode: str) -> dict[str, Any]:
    from torch._inductor import list_mode_options

    return list_mode_options(mode)
