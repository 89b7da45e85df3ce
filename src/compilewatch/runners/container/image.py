"""Build the stages' image, or reuse one that has the same packages.

There are three layers: the user's base image, a system image that adds Python and a C++ compiler if they are missing,
and the stages' image, which adds the Python packages.
"""

import contextlib
import io
import json
import re
import shlex
import tarfile
import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import certifi
import docker
from docker.errors import DockerException, ImageNotFound
from filelock import FileLock
from packaging.version import Version
from uv import find_uv_bin

from compilewatch.contract.devices import DEVICES
from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.plan import Plan
from compilewatch.engine.secrets.masking import mask
from compilewatch.runners import docker_engine, interpreter, package_index, requirements
from compilewatch.runners.base import DockerUnavailable, Say
from compilewatch.runners.cache import PACKAGE, cache_folder, short_hash
from compilewatch.runners.container.sandbox import run_command
from compilewatch.runners.requirements import ResolvedPackages
from compilewatch.runners.usage import UsageLocks

_DOCKERFILE = PACKAGE / "docker" / "Dockerfile"
_CONTEXT_IN_IMAGE = "/opt/compilewatch"  # where the Dockerfile copies the build context
BuildFiles = dict[str, Path | bytes]  # by name in the build context


def find_id(client: docker.DockerClient, tag: str) -> str | None:
    """Return an image's id, or None if the engine does not have it."""
    with contextlib.suppress(ImageNotFound):
        return client.images.get(tag).id
    return None


def pull_base(client: docker.DockerClient, plan: Plan, say: Say) -> str:
    """Pull the plan's base image unless the engine has it, and return its id."""
    name = plan.config.base_image or DEVICES[plan.device].base_image
    try:
        if find_id(client, name) is None:
            events = client.api.pull(name, stream=True, decode=True)
            say(f"pulling {name}")
            if failure := next((event["error"] for event in events if "error" in event), None):
                raise DockerException(failure)
        return str(client.images.get(name).id)
    except (DockerException, OSError) as error:
        cause = f"the base image {name} cannot be pulled ({docker_engine.error_text(error)[-160:]})"
        raise DockerUnavailable(cause, "Name an image that the engine has with --base-image") from error


def resolve_packages(client: docker.DockerClient, base: str, plan: Plan, locks: UsageLocks) -> ResolvedPackages:
    """Return the packages to install. They depend on the system image's Python and packages, so that is built first."""
    system = _system_tag(base)
    locks.acquire("system image", system)
    with _build_lock(system):
        if find_id(client, system) is None:
            _build(client, system, "system", {"BASE_IMAGE": base}, {})
    installed = json.loads(run_command(client, system, ["python3", "-c", interpreter.VERSIONS_SCRIPT]))
    python = Version(installed.pop("python").rstrip("+"))
    if python < interpreter.OLDEST_PYTHON:
        raise UsageError(f"The base image has Python {python}. Choose one with {interpreter.OLDEST_PYTHON} or later.")
    keeps_torch = "torch" in installed and plan.config.torch is None
    if keeps_torch and Version(installed["torch"]) < requirements.OLDEST_TORCH:
        raise UsageError(f"The base image has torch {installed['torch']}. Give --torch with 2.9 or later.")
    return requirements.resolve(plan, f"{python.major}.{python.minor}", installed if keeps_torch else {})


def tag_for(base: str, packages: ResolvedPackages, device: str) -> str:
    """Return the tag of the stages' image. It changes with the base image, the Dockerfile and the packages."""
    return f"compilewatch:{device}-{short_hash(_build_key(base), packages.key)}"


def build_or_reuse(client: docker.DockerClient, base: str, packages: ResolvedPackages, device: str, say: Say) -> str:
    """Build the stages' image unless the engine has it, and return its id."""
    tag = tag_for(base, packages, device)
    with _build_lock(tag):
        if find_id(client, tag) is None:
            say(f"building {tag} with {packages.torch or 'the torch of the base image'}, which takes some minutes")
            pins, credentials = _requirements_file(packages)
            # The Dockerfile explains why the index settings are passed as FTP_PROXY.
            settings = shlex.join(f"{name}={value}" for name, value in (packages.index_variables | credentials).items())
            files: BuildFiles = {
                "uv": Path(find_uv_bin()),
                "ca.crt": package_index.ca_bundle() or Path(certifi.where()),
                "requirements.txt": pins.encode(),
                **{f"wheels/{wheel.name}": wheel for wheel in packages.wheels},
            }
            # On the base itself, Docker may miss its cache and install Python and g++ again, perhaps other versions.
            arguments = {"BASE_IMAGE": _system_tag(base), "DEVICE": device, "FTP_PROXY": settings}
            _build(client, tag, "stages", arguments, files)
        return str(find_id(client, tag))


def _system_tag(base: str) -> str:
    return f"compilewatch:system-{_build_key(base)}"


def _build_key(base: str) -> str:
    return short_hash(base, _DOCKERFILE.read_text())


@contextlib.contextmanager
def _build_lock(tag: str) -> Iterator[None]:
    lock = FileLock(cache_folder("locks") / f"image-{short_hash(tag)}.lock")
    with lock, docker_engine.translate_errors("building the image"):
        yield


def _requirements_file(packages: ResolvedPackages) -> tuple[str, dict[str, str]]:
    """Return the image's requirements.txt, and the variables that stand in it for passwords. uv expands them."""
    text = re.sub(r" @ file:\S*/", f" @ file://{_CONTEXT_IN_IMAGE}/wheels/", "\n".join(packages.pins))
    credentials = {f"CREDENTIALS_{n}": found for n, found in enumerate(re.findall(r"(?<=://)[^/\s@]+(?=@)", text))}
    for name, value in credentials.items():
        text = text.replace(f"//{value}@", f"//${{{name}}}@")
    return text, credentials


def _build(client: docker.DockerClient, tag: str, target: str, arguments: dict[str, str], files: BuildFiles) -> None:
    log_tail: deque[str] = deque(maxlen=15)
    with tempfile.TemporaryFile() as context:
        _write_tar({"Dockerfile": _DOCKERFILE, **files}, context)
        for event in client.api.build(
            fileobj=context,
            custom_context=True,
            tag=tag,
            target=target,
            buildargs={**package_index.proxy_variables(), **arguments},
            network_mode="host",  # the proxy or the index may be on the host's loopback
            rm=True,
            forcerm=True,
            decode=True,
        ):
            log_tail.append(event.get("stream", ""))
            if "error" in event:
                log = re.sub(r"\x1b\[\d*m", "", "".join(log_tail))[-1500:].strip()
                raise InfrastructureError(f"Building the image failed:\n{mask(log or event['error'])}")


def _write_tar(files: BuildFiles, output: IO[bytes]) -> None:
    with tarfile.open(fileobj=output, mode="w", dereference=True) as archive:
        for name, content in files.items():
            if isinstance(content, Path):
                archive.add(content, name)
            else:
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    output.seek(0)
