"""The changes that a search tries, and how a user writes each of them."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from compilewatch.contract.case import Case
from compilewatch.contract.profiles import Profile
from compilewatch.contract.variants import Variant
from compilewatch.engine.devices import Device
from compilewatch.engine.internals.inductor import mode_options

_LEAST_LOSS = 0.05  # of the compiled step; a graph break costs something too
_MOST_MODULES = 2


class Move(NamedTuple):
    name: str
    changes: dict[str, Any]  # fields of `Variant`

    def apply_to(self, variant: Variant) -> Variant:
        options = variant.options | self.changes.get("options", {})
        uncompiled = [*variant.uncompiled, *self.changes.get("uncompiled", [])]
        return variant.model_copy(update=self.changes | {"options": options, "uncompiled": uncompiled})


def moves_for(case: Case, device: Device, profile: Profile | None) -> Iterator[Move]:
    """Yield what may help this case, with what most often helps first, and what compiles slowly last."""
    has_convolutions = not profile or any("conv" in part.name for part in profile.parts)
    yield Move("reduce-overhead", {"mode": "reduce-overhead"})
    yield Move("freezing", {"options": {"freezing": True}})
    if has_convolutions:
        yield Move("channels-last", {"channels_last": True})
    if profile and not case.compiler.fullgraph:
        yield from (Move(f"{each} uncompiled", {"uncompiled": [each]}) for each in _modules_that_lose(profile))
    if has_convolutions:
        yield Move("no layout optimization", {"options": {"layout_optimization": False}})
    yield Move("cpp-wrapper", {"options": {"cpp_wrapper": True}})
    if device.is_accelerator:
        yield Move("coordinate descent", {"options": {"coordinate_descent_tuning": True}})
    yield Move("max-autotune", {"mode": "max-autotune"})


def _modules_that_lose(profile: Profile) -> list[str]:
    """Return patterns for the modules whose own lines are slower compiled. One stands for all the repeated layers."""
    modules = {(each.file, each.line): each.modules for each in profile.lines}
    lost_ms = Counter[str]()
    for part in profile.parts:
        for share in part.lines:
            patterns = {re.sub(r"(?<=\.)\d+(?=\.)", "*", name) for name in modules[share.file, share.line]}
            ms = part.ms * share.share * (1 if part.side == "compiled" else -1)
            lost_ms.update(dict.fromkeys(patterns, ms / max(len(patterns), 1)))
    return [name for name, ms in lost_ms.most_common(_MOST_MODULES) if ms > _LEAST_LOSS * profile.compiled_ms]


def as_python(variant: Variant) -> str:
    """Return the lines that compile `model` as the variant does."""
    lines = []
    if variant.options.get("freezing"):
        lines.append(
            "torch._inductor.config.freezing = True  # for inference under torch.no_grad(), with fixed weights"
        )
    if variant.channels_last:
        lines.append("model.to(memory_format=torch.channels_last)  # and each input that has four dimensions")
    if variant.uncompiled:
        lines += [
            "for name, module in model.named_modules():",
            f"    if any(fnmatch.fnmatchcase(name, pattern) for pattern in {variant.uncompiled}):",
            "        module.forward = torch.compiler.disable(module.forward)",
        ]
    arguments = variant.model_dump(
        include={"backend", "mode", "options", "dynamic", "fullgraph"}, exclude_defaults=True
    )
    if variant.mode and variant.options:  # torch.compile does not take both
        arguments["options"] = mode_options(arguments.pop("mode")) | variant.options
    call = ", ".join(["model", *(f"{key}={value!r}" for key, value in arguments.items())])
    imports = ["import fnmatch"] if variant.uncompiled else []
    return "\n".join([*imports, *lines, f"model = torch.compile({call})"])


def as_toml(variant: Variant) -> str:
    def value(each: object) -> str:
        if isinstance(each, dict):
            return "{ " + ", ".join(f"{value(key)} = {value(inner)}" for key, inner in each.items()) + " }"
        return json.dumps(each, ensure_ascii=False)

    fields = variant.model_dump(exclude_defaults=True)
    return "\n".join(["[custom_variants.tuned]", *(f"{key} = {value(each)}" for key, each in fields.items())])
