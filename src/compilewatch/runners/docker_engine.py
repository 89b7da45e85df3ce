"""Connect to the Docker engine, turn its errors into ours, and remove containers and images."""

import contextlib
import os
from collections.abc import Iterator

import docker
from docker.errors import DockerException, ImageNotFound
from docker.models.containers import Container

from compilewatch.contract.errors import InfrastructureError, ResumableError
from compilewatch.engine.secrets.masking import mask
from compilewatch.runners.base import DockerUnavailable

_REQUEST_TIMEOUT = 600  # seconds; an engine that is committing a 6 GB layer answers slowly


def connect() -> docker.DockerClient:
    """Return a client of the engine, or raise DockerUnavailable."""
    try:
        client = docker.from_env(timeout=10)
        client.ping()
    except (DockerException, OSError) as error:
        where = os.environ.get("DOCKER_HOST") or "the default socket"
        if "Permission denied" in str(error):
            raise DockerUnavailable(f"you may not use the Docker engine at {where}", "Join the docker group") from error
        raise DockerUnavailable(f"no Docker engine answers at {where}", "Start one, set DOCKER_HOST") from error
    client.api.timeout = _REQUEST_TIMEOUT
    return client


@contextlib.contextmanager
def translate_errors(action: str) -> Iterator[None]:
    """Raise the SDK's errors as InfrastructureError, or as ResumableError if the connection was lost."""
    try:
        yield
    except (DockerException, OSError) as error:
        error_type = InfrastructureError if isinstance(error, DockerException) else ResumableError
        raise error_type(f"The Docker engine failed while {action}: {error_text(error)}") from error


def error_text(error: Exception) -> str:
    """Return the engine's explanation of an error on one line, without secrets."""
    return mask(" ".join(str(getattr(error, "explanation", None) or error).split()))


def remove_container(container: Container) -> None:
    with contextlib.suppress(DockerException, OSError):  # if the engine has stopped, so has the container
        container.remove(force=True)


def remove_containers(client: docker.DockerClient, labels: dict[str, str]) -> None:
    """Remove the containers that have all of these labels."""
    wanted = [f"{name}={value}" for name, value in labels.items()]
    for container in client.containers.list(all=True, filters={"label": wanted}, ignore_removed=True):
        remove_container(container)


def remove_image(tag: str) -> bool:
    """Remove an image, and return whether it existed. Layers that another image is built on stay."""
    with contextlib.closing(connect()) as client, translate_errors("removing an image"):
        try:
            client.images.remove(tag)
        except ImageNotFound:
            return False
    return True
