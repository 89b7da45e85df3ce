"""Resolve the config's `torch` and `packages`, and everything that they depend on, to exact versions."""

import hashlib
import os
import re
from dataclasses import dataclass
from datetime import date, timedelta
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from compilewatch.contract.config import Config
from compilewatch.contract.devices import DEVICES
from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.plan import Plan
from compilewatch.runners.cache import cache_folder, short_hash
from compilewatch.runners.installer import run_uv
from compilewatch.runners.package_index import index_variables

OLDEST_TORCH = Version("2.9.0.dev0")
_MAX_NIGHTLY_AGE = timedelta(days=7)  # PyTorch's nightly builds can fail for a few days in a row
_VISION_MINOR_AHEAD = 15  # torch 2.N goes with torchvision 0.(N + 15), or else the newest
_LIBRARIES = ("pydantic", "numpy", "transformers", "timm")
# torch 2.9's Inductor needs setuptools, but does not declare that on Python 3.11.
_ALWAYS_INSTALLED = (*_LIBRARIES, "torchvision", "setuptools")
ONNX_PACKAGES = ("onnx", "onnxruntime", "onnxscript")  # installed only if the host has them
# These get the host's versions, so that two environments differ only in torch.
HELD = (*_LIBRARIES, *ONNX_PACKAGES, "torchao", *(name for spec in DEVICES.values() for name in spec.optional_packages))


@dataclass(frozen=True)
class ResolvedPackages:
    """The packages to install in an environment."""

    pins: tuple[str, ...]  # a requirements line for every package, with its exact version
    wheels: tuple[Path, ...]  # the local files among them
    index_variables: dict[str, str]  # uv's index settings, which may hold a password
    warning: str | None = None

    @property
    def torch(self) -> str | None:
        """The pin of torch, without any URL. None if the base image's own torch is used."""
        return next((pin.partition(" @ ")[0] for pin in self.pins if pin.startswith(("torch=", "torch "))), None)

    @property
    def versions(self) -> dict[str, str]:
        """The version of each package that comes from an index, by name."""
        return dict(pin.split("==") for pin in self.pins if "==" in pin and " @ " not in pin)

    @property
    def key(self) -> str:
        """A cache key. Wheels are hashed by content, because a wheel is often rebuilt under the same name."""
        digests = []
        for wheel in self.wheels:
            with wheel.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        return short_hash([pin for pin in self.pins if " @ file:" not in pin], digests)


def installed_version(package: str) -> str | None:
    """Return the version of a package on the host, or None if it is not installed."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def held_version(package: str, plan: Plan) -> str | None:
    """Return the version that every environment gets: the plan's, the host's, or that which an earlier run fetched."""
    if package not in HELD:
        return None
    if version := plan.pins.get(package) or installed_version(package):
        return version
    folders = [str(folder) for folder in cache_folder("libraries").glob("*/site-packages")]
    return max((each.version for each in metadata.distributions(name=package, path=folders)), key=Version, default=None)


def quantization_packages(plans: list[Plan]) -> list[str]:
    """Return torchao if the host has it and a case needs it. If it is there, transformers spends time importing it."""
    is_needed = any(case.compiler.quantize for plan in plans for case in plan.cases.values())
    return ["torchao"] if is_needed and installed_version("torchao") else []


def check_request(config: Config) -> None:
    """Raise a UsageError for a malformed version or a missing wheel. This does not contact an index."""
    for package in (*config.packages, *filter(None, [config.torch and _torch_requirement(config.torch)])):
        _package_name(package)


def resolve(plan: Plan, python_version: str, installed: dict[str, str] | None = None) -> ResolvedPackages:
    """Return the packages to install for a plan.

    To use a base image's own torch, pass the versions of that image's packages as `installed`. They are then kept
    where possible, and left out of the result.
    """
    config, installed = plan.config, installed or {}
    torch = config.torch or plan.pins.get("torch") or installed_version("torch") or "latest"
    wanted = {_package_name(package): package for package in config.packages}
    for name in (
        *_ALWAYS_INSTALLED,
        *filter(installed_version, ONNX_PACKAGES + DEVICES[plan.device].optional_packages),
        *quantization_packages([plan]),
    ):
        version = held_version(name, plan)
        wanted.setdefault(name, f"{name}=={version}" if version and name not in installed else name)
    if not installed:
        wanted["torch"] = _torch_requirement(torch)
    indexes = index_variables(plan, None if installed else torch)
    variables, warning = dict(indexes), None
    if pinned := {name: version for name, version in plan.pins.items() if name not in installed}:
        variables["UV_CONSTRAINT"] = _write_versions(pinned, "constraints").as_uri()

    # Each torchvision requires one exact torch. So torch is decided first, or an old torchvision could hold it back.
    vision = wanted.pop("torchvision")
    if installed or wanted["torch"].endswith(".whl"):
        pins = _pins_with_fixed_torch(wanted, vision, python_version, variables, installed)
    else:
        if torch in ("latest", "nightly"):
            [wanted["torch"]] = compile_pins(["torch"], python_version, variables, "--no-deps")
            if torch == "nightly":
                warning = check_nightly(wanted["torch"], config, date.today())
        try:
            pins = compile_pins([*wanted.values(), vision], python_version, variables)
        except UsageError:
            if ".dev" not in wanted["torch"]:
                raise
            # A nightly torchvision is published hours after its torch, and on some days not at all.
            pins = _pins_with_fixed_torch(wanted, vision, python_version, variables, {})
    return ResolvedPackages(tuple(pins), tuple(map(Path, filter(_is_local_wheel, wanted.values()))), indexes, warning)


def resolve_additions(libraries: list[str], plan: Plan, installed: dict[str, str]) -> ResolvedPackages:
    """Return what an interpreter with the `installed` versions lacks for some model libraries. It never has torch."""
    wanted = {name: f"{name}=={version}" if (version := held_version(name, plan)) else name for name in libraries}
    vision, torch = None, Version(installed["torch"])
    if wanted.keys() & {"timm", "torchvision"} and "torchvision" not in installed:
        vision = f"torchvision<=0.{torch.minor + _VISION_MINOR_AHEAD}.{torch.micro}"
    # torchvision must be of torch's own build, such as +cpu, which only PyTorch's index has.
    indexes = index_variables(plan, installed["torch"] if vision else None)
    python_version = ".".join(installed["python"].split(".")[:2])
    pins = _pins_with_fixed_torch(wanted, vision, python_version, indexes, installed)
    return ResolvedPackages(tuple(pins), (), indexes)


def check_nightly(pin: str, config: Config, today: date) -> str | None:
    """Raise if PyTorch's index has no recent nightly. For the user's own index, which may lag, return a warning.

    When PyTorch drops a CUDA version, that index keeps serving its last wheel, so nothing else would show it.
    """
    if ".dev" not in pin:
        raise InfrastructureError("The index has no nightly torch for this Python. Check `nightly_index_url`.")
    built = re.search(r"\.dev(\d{8})\b", pin)
    if not built or built[1] >= f"{today - _MAX_NIGHTLY_AGE:%Y%m%d}":
        return None
    problem = f"the newest nightly on the index is {pin}, which is over {_MAX_NIGHTLY_AGE.days} days old"
    if config.nightly_index_url:
        return f"Warning: {problem}. Check `nightly_index_url`."
    raise InfrastructureError(
        f"PyTorch may have dropped this build: {problem}. Set `nightly_index_url` to a current one from pytorch.org."
    )


def _pins_with_fixed_torch(
    wanted: dict[str, str],
    vision: str | None,
    python_version: str,
    variables: dict[str, str],
    installed: dict[str, str],
) -> list[str]:
    """Resolve for a torch that no torchvision was built for, by overriding what other packages require of torch."""
    if installed:  # a marker that is never true makes uv leave the package out
        own = ["torch", *(["torchvision"] if "torchvision" in installed else [])]
        override = "".join(f"{name}; sys_platform == 'never'\n" for name in own)
        version = Version(installed["torch"])
    else:
        override = _requirement_line(wanted["torch"])
        version = _parse_wheel_name(override)[1] if override.endswith(".whl") else Version(override.partition("==")[2])
    if vision == "torchvision":
        vision = f"torchvision<0.{version.minor + _VISION_MINOR_AHEAD + 1}"
    (overrides := cache_folder("resolved") / f"{short_hash(override)}.overrides").write_text(override)
    preferences = _write_versions(installed, f"{os.getpid()}.txt")  # uv prefers the versions in its output file
    try:
        options = ["--overrides", str(overrides), "--output-file", str(preferences)]
        pins = compile_pins([*wanted.values(), *filter(None, [vision])], python_version, variables, *options)
    finally:
        preferences.unlink()
    return [pin for pin in pins if pin not in {f"{name}=={version}" for name, version in installed.items()}]


def _write_versions(versions: dict[str, str], suffix: str) -> Path:
    path = cache_folder("resolved") / f"{short_hash(versions)}.{suffix}"
    path.write_text("".join(f"{name}=={version}\n" for name, version in versions.items()))
    return path


def _torch_requirement(wanted: str) -> str:
    if wanted in ("latest", "nightly"):
        return "torch"
    if wanted.endswith(".whl"):
        return wanted
    try:
        version = Version(wanted)
    except InvalidVersion:
        fix = "Give a version such as 2.13.0, latest, nightly, or a wheel."
        raise UsageError(f"torch cannot be {wanted!r}. {fix}") from None
    if version < OLDEST_TORCH:
        raise UsageError(f"torch {wanted} is too old. compilewatch needs 2.9 or later.")
    return f"torch=={wanted}.*" if re.fullmatch(r"\d+\.\d+", wanted) else f"torch=={wanted}"


def _is_local_wheel(package: str) -> bool:
    return package.endswith(".whl") and "://" not in package


def _package_name(package: str) -> str:
    if _is_local_wheel(package) and not Path(package).is_file():
        raise UsageError(f"There is no wheel {package}. Check the path.")
    try:
        if package.endswith(".whl") and " @ " not in package:
            return _parse_wheel_name(package)[0]
        return canonicalize_name(Requirement(package).name)
    except (InvalidRequirement, InvalidWheelFilename):
        raise UsageError(f"{package!r} is neither a wheel nor a requirement such as einops==0.8.1.") from None


def _parse_wheel_name(location: str) -> tuple[str, Version]:
    return parse_wheel_filename(unquote(location.rpartition("/")[2]))[:2]


def _requirement_line(package: str) -> str:
    if _is_local_wheel(package):
        return f"{_package_name(package)} @ {Path(package).as_uri()}"
    return f"{_package_name(package)} @ {package}" if package.endswith(".whl") and " @ " not in package else package


def compile_pins(packages: list[str], python_version: str, variables: dict[str, str], *options: str) -> list[str]:
    """Run `uv pip compile`, and return its requirements lines."""
    arguments = ["pip", "compile", "-", "--no-header", "--no-annotate", "--python-version", python_version, *options]
    lines = "\n".join(map(_requirement_line, packages))
    return run_uv([*arguments, "--refresh-package=torch"], variables, lines).splitlines()
