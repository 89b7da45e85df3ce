"""The restrictions on our containers, and short-lived containers that check an image or the engine."""

import os
from functools import partial
from typing import Any

import docker
from docker.errors import DockerException
from docker.types import DeviceRequest, Mount

from compilewatch.contract.devices import DEVICES, DeviceName
from compilewatch.contract.errors import InfrastructureError
from compilewatch.runners import docker_engine, owner
from compilewatch.runners.base import DockerUnavailable
from compilewatch.runners.cache import stage_code_folder


def sandbox_options(client: docker.DockerClient) -> dict[str, Any]:
    """Return the options for a container with the user's ids, no privileges and a read-only root."""
    # A rootless engine maps the container's root to the user.
    rootless = any("rootless" in option for option in client.info().get("SecurityOptions") or [])
    return {
        "user": "0:0" if rootless else f"{os.getuid()}:{os.getgid()}",
        "group_add": [] if rootless else [str(group) for group in os.getgroups()],
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "read_only": True,
        "tmpfs": {"/tmp": "exec,mode=1777"},
    }


def gpu_requests(device: DeviceName, ids: list[str]) -> list[DeviceRequest]:
    """Return the `device_requests` that give a container these GPUs, or all of them if `ids` is empty."""
    access = DEVICES[device].gpu
    which: dict[str, Any] = {"device_ids": ids} if ids else {"count": -1}
    return [DeviceRequest(capabilities=[[access.docker_capability]], **which)] if access else []


def check_mounts_and_gpus(client: docker.DockerClient, image: str, device: DeviceName) -> None:
    """Raise DockerUnavailable unless a container can read this machine's files and get the device."""
    code = stage_code_folder()
    mount = Mount("/code", str(code), type="bind", read_only=True)
    try:
        run_command(client, image, ["ls", "/code/compilewatch"], mounts=[mount], **sandbox_options(client))
    except InfrastructureError as error:
        raise DockerUnavailable(f"a container cannot read {code} ({error})", "Use an engine on this machine") from error
    # A second container tells that the GPUs are the cause. Docker has no code for it, and its wording changes.
    if not (requests := gpu_requests(device, [])):
        return
    start = partial(run_command, client, image, ["true"], device_requests=requests, **sandbox_options(client))
    try:
        start()
    except InfrastructureError as refusal:
        # A third one tells that the toolkit works, and that it is the image which asks for a newer driver.
        try:
            start(environment={"NVIDIA_DISABLE_REQUIRE": "1"})
        except InfrastructureError as error:
            fix = "Install the GPU vendor's container toolkit"
            raise DockerUnavailable("the Docker engine cannot pass GPUs to containers", fix) from error
        cause = f"the GPU's driver is too old for the base image ({refusal})"
        fix = "Update it (CUDA 13 needs 580), give a --base-image of the CUDA version that nvidia-smi shows"
        raise DockerUnavailable(cause, fix) from refusal


def run_command(client: docker.DockerClient, image: str, command: list[str], **options: Any) -> str:
    """Run a command in a new container without a network, and return its standard output."""
    with docker_engine.translate_errors(f"running {command[0]}"):
        labels = {"compilewatch": "probe", owner.LABEL: owner.OWNER_ID}
        container = client.containers.create(image, entrypoint=command, labels=labels, network_mode="none", **options)
        try:
            container.start()
            if container.wait()["StatusCode"]:
                raise DockerException(container.logs().decode(errors="replace").strip())
            return container.logs(stderr=False).decode()
        finally:
            docker_engine.remove_container(container)
