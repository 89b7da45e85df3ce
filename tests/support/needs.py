"""What some tests need of the machine. As a script, it builds their images ahead of time."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import docker
import pytest
from filelock import FileLock

from compilewatch.contract.devices import DEVICES
from compilewatch.planning.config_file import load_config
from compilewatch.planning.plan import make_plan
from compilewatch.runners.container.runner import DockerRunner

OWN_BASE = "compilewatch-test-base"


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def docker_client():
    try:
        return docker.from_env(timeout=600)
    except docker.errors.DockerException as error:
        unavailable(f"no Docker engine: {error}")


def base_image(client, folder):
    with FileLock(f"{tempfile.gettempdir()}/{OWN_BASE}-{os.getuid()}.lock"):  # test processes run side by side
        if client.images.list(OWN_BASE):
            return OWN_BASE
        try:
            return client.images.pull(DEVICES["cpu"].base_image).tags[0]
        except docker.errors.APIError:
            if not shutil.which("mmdebstrap"):
                unavailable("no base image can be pulled, and mmdebstrap is not installed to make one")
        archive = folder / "base.tar"
        packages = "--include=python3,python3-dev,g++,ca-certificates"
        subprocess.run(["mmdebstrap", "--quiet", "--variant=apt", packages, "bookworm", archive], check=True)
        client.api.import_image_from_file(str(archive), repository=OWN_BASE)
        archive.unlink()
        return OWN_BASE


def stages_image(base, folder):
    """Build the stages' image on a base, unless the engine has it, and return its name."""
    plan = make_plan(load_config(None, {"base_image": base, "device": "cpu"}), folder)
    with closing(DockerRunner(plan, print)) as runner:
        runner.prepare()
    return runner.image


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        stages_image(base_image(docker_client(), Path(name)), Path(name))
