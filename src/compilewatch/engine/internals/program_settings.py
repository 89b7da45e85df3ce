"""Read the global settings that a program has changed, and apply them in another process."""

import importlib
import os
import pkgutil
import sys
from typing import Any, NamedTuple

import torch

INDUCTOR_CONFIG = "torch._inductor.config"
_CONFIGS = (INDUCTOR_CONFIG, "torch._dynamo.config", "torch._functorch.config", "torch.fx.experimental._config")
# Settings that are not about what is computed, and which the other process chooses for itself.
_LEFT_OUT = (
    "cache",
    "compile_threads",
    "worker",
    "debug",
    "trace.",
    "verbose",
    "log",
    "repro_",
    "_dir",
    "_save_config",
)
_FLAGS = {  # with their defaults
    "torch.backends.cudnn.allow_tf32": True,
    "torch.backends.cudnn.benchmark": False,
    "torch.backends.cudnn.deterministic": False,
    "torch.backends.cudnn.enabled": True,
    "torch.backends.mkldnn.enabled": True,
    "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction": True,
    "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction": True,
}
_NEWER_TF32_FLAGS = tuple(
    f"torch.backends.{owner}fp32_precision" for owner in ("", "cuda.matmul.", "cudnn.conv.", "cudnn.rnn.")
)
_FUNCTIONS = {  # each setter, with its getter and its default
    "torch.set_float32_matmul_precision": (torch.get_float32_matmul_precision, "highest"),
    "torch.set_default_dtype": (torch.get_default_dtype, torch.float32),
    "torch.set_deterministic_debug_mode": (torch.get_deterministic_debug_mode, 0),
    "torch.backends.cuda.enable_flash_sdp": (torch.backends.cuda.flash_sdp_enabled, True),
    "torch.backends.cuda.enable_mem_efficient_sdp": (torch.backends.cuda.mem_efficient_sdp_enabled, True),
    "torch.backends.cuda.enable_math_sdp": (torch.backends.cuda.math_sdp_enabled, True),
    "torch.backends.cuda.enable_cudnn_sdp": (torch.backends.cuda.cudnn_sdp_enabled, True),
}


class Setting(NamedTuple):
    name: str  # an attribute, or a function that takes the value
    value: Any
    default: Any
    config: str | None = None  # the compiler's config module, if it is in one
    is_function: bool = False


def changed_settings() -> list[Setting]:
    """Return the settings of torch and of the compiler that do not have their defaults."""
    found = [each for config in _CONFIGS if config in sys.modules for each in _changed_in(config)]
    try:
        flags = [Setting(name, _read_flag(name), default) for name, default in _FLAGS.items()]
        flags += [Setting(name, read(), default, is_function=True) for name, (read, default) in _FUNCTIONS.items()]
    except RuntimeError:  # torch refuses the older way to read TF32 once the newer one has set it
        flags = [Setting(name, _read_flag(name), default) for name, default in _FLAGS.items() if "tf32" not in name]
        flags += [Setting(name, _read_flag(name), None) for name in _NEWER_TF32_FLAGS]
        others = {name: each for name, each in _FUNCTIONS.items() if "matmul" not in name}
        flags += [Setting(name, read(), default, is_function=True) for name, (read, default) in others.items()]
    return found + [each for each in flags if each.value != each.default]


def apply_settings(settings: list[Setting]) -> None:
    for each in settings:
        owner, _, name = each.name.rpartition(".")
        if each.is_function:
            pkgutil.resolve_name(each.name)(each.value)
        elif each.config is None:
            setattr(pkgutil.resolve_name(owner), name, each.value)
        elif hasattr(config := importlib.import_module(each.config), key := each.name[len(each.config) + 1 :]):
            setattr(config, key, each.value)  # another version of torch may not have it


def _read_flag(name: str) -> Any:
    owner, _, attribute = name.rpartition(".")
    return getattr(pkgutil.resolve_name(owner), attribute)


def _changed_in(config: str) -> list[Setting]:
    module, found = sys.modules[config], []
    # An environment variable changes the default itself. Most are named after their setting.
    variables = {name.partition("_")[2].lower() for name in os.environ if name.startswith("TORCH")}
    for key, entry in module._config.items():
        if getattr(entry, "alias", None) or getattr(entry, "deprecated", False) or any(w in key for w in _LEFT_OUT):
            continue
        value, default = getattr(module, key), entry.default
        if key.replace(".", "_") in variables and isinstance(value, bool):
            default = not value
        if (isinstance(value, bool | int | float | str | None) or default is None) and value != default:
            found.append(Setting(f"{config}.{key}", value, default, config))
    return found
