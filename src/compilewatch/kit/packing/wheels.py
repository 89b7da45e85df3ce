"""Choose the packages that a kit's target may lack, and put a wheel of each in the kit."""

import sys
import tempfile
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from compilewatch.contract.errors import UsageError
from compilewatch.contract.model_libraries import LIBRARY_OF_SOURCE, MODEL_LIBRARIES
from compilewatch.contract.plan import Plan
from compilewatch.contract.stages import STAGES
from compilewatch.kit.packing.user_files import UserFiles
from compilewatch.runners import requirements
from compilewatch.runners.base import Say
from compilewatch.runners.installer import run_uv
from compilewatch.runners.package_index import index_variables

ALWAYS_PACKED = ("pydantic", "platformdirs", "psutil")
# These come with the target's torch.
_WITH_TORCH = ("torch", "triton", "pytorch-triton")
_ONLY_FOR_DOWNLOADING = ("hf-xet",)


@dataclass(frozen=True)
class Target:
    """The Python of the machine on which a kit will run."""

    python: str  # X.Y
    architecture: str
    installed: tuple[str, ...] = ()  # packages that it is known to have, besides torch

    @property
    def uv_options(self) -> list[str]:
        # torch's own wheels need glibc 2.28. A wheel that was built here would be for this machine.
        return ["--python-platform", f"{self.architecture}-manylinux_2_28", "--only-binary", ":all:"]


def choose_packages(plans: list[Plan], files: UserFiles, target: Target, say: Say) -> list[str]:
    """Return a requirements line for each package to pack. Where it can, each has the host's version."""
    plan, cases = plans[0], [case for each in plans for case in each.cases.values()]
    wanted = [*ALWAYS_PACKED, *filter(None, {LIBRARY_OF_SOURCE.get(case.source.kind) for case in cases})]
    if target.python == "3.11":
        wanted.append("setuptools")  # torch 2.9's Inductor needs it, but does not declare that on this Python
    if any(STAGES[stage].cases == "exporter" for each in plans for stage in each.stages):
        wanted += filter(requirements.installed_version, requirements.ONNX_PACKAGES)
    wanted += [*requirements.quantization_packages(plans), *plan.config.packages]
    pins = _resolve(wanted, plan, target)

    distributions, absent = metadata.packages_distributions(), files.missing_libraries
    for module in sorted(files.libraries | files.optional_libraries):
        names = {canonicalize_name(name) for name in distributions.get(module, [module])}
        if names & {*_WITH_TORCH, *map(canonicalize_name, target.installed), *map(_name, pins)}:
            absent.discard(module)
        elif module in distributions or module in MODEL_LIBRARIES:
            try:
                pins, wanted = _resolve([*wanted, *names], plan, target), [*wanted, *names]
                absent.discard(module)
            except UsageError:
                pass  # it is named below
    if absent:
        say(
            f"Warning: the models import {', '.join(sorted(absent))}, for which no wheel was found. Unless the other "
            "machine has that, name its package in the config's `packages`, or its source with --file."
        )
    return [_torchvision_pin(plan, target) if _name(pin) == "torchvision" else pin for pin in pins]


def pack_wheels(pins: list[str], plan: Plan, target: Target, folder: Path) -> list[str]:
    """Write the wheels into a new folder, and return their names.

    uv cannot only download a wheel. So it installs them, with the host's index and certificates, and they are zipped
    again.
    """
    folder.mkdir()
    with tempfile.TemporaryDirectory(dir=folder) as installed:
        install = ["pip", "install", "--no-deps", "--target", installed, "--python-version", target.python]
        options = [*target.uv_options, "--python", sys.executable, "--requirements", "-"]
        # Only torchvision has builds such as +cu128, which come from PyTorch's own index.
        torch = plan.config.torch if "torchvision" in map(_name, pins) else None
        run_uv([*install, *options], index_variables(plan, torch), "\n".join(pins))
        return sorted(_zip(distribution, folder) for distribution in metadata.distributions(path=[installed]))


def _resolve(wanted: Collection[str], plan: Plan, target: Target) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        overrides, preferences = Path(folder, "overrides.txt"), Path(folder, "preferences.txt")
        # A marker that is never true makes uv leave the package out.
        left_out = (*_WITH_TORCH, *_ONLY_FOR_DOWNLOADING, *target.installed)
        overrides.write_text("".join(f"{name}; sys_platform == 'never'\n" for name in left_out))
        # uv prefers the versions in its output file.
        versions: dict[str, str] = {
            canonicalize_name(each.name): each.version for each in metadata.distributions() if each.name
        }
        versions |= {name: held for name in MODEL_LIBRARIES if (held := requirements.held_version(name, plan))}
        preferences.write_text("".join(f"{name}=={version}\n" for name, version in versions.items()))
        options = [*target.uv_options, "--overrides", str(overrides), "--output-file", str(preferences)]
        return requirements.compile_pins(list(wanted), target.python, index_variables(plan, None), *options)


def _torchvision_pin(plan: Plan, target: Target) -> str:
    """Return the torchvision that goes with --torch, or else with the host's torch."""
    return next(pin for pin in requirements.resolve(plan, target.python).pins if _name(pin) == "torchvision")


def _name(pin: str) -> str:
    return pin.partition("==")[0].partition(" ")[0]


def _zip(distribution: metadata.Distribution, folder: Path) -> str:
    lines = (distribution.read_text("WHEEL") or "").splitlines()
    tags = [line.removeprefix("Tag: ").split("-") for line in lines if line.startswith("Tag: ")]
    tag = "-".join(".".join(sorted(set(choices))) for choices in zip(*tags, strict=True))
    name = f"{canonicalize_name(distribution.name).replace('-', '_')}-{distribution.version}-{tag}.whl"
    with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for file in distribution.files or []:
            # Scripts have this machine's interpreter in them, and direct_url.json may have a password.
            if file.parts[0] not in ("bin", "..") and file.name != "direct_url.json":
                wheel.write(str(file.locate()), str(file))
    return name
