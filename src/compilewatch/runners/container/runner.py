"""Run each stage in a container of its own."""

import os
import threading
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

import psutil
from docker.models.containers import Container

from compilewatch.contract.errors import InfrastructureError, ResumableError
from compilewatch.contract.job import Job
from compilewatch.contract.names import RunnerName
from compilewatch.contract.plan import Plan
from compilewatch.engine.secrets.masking import mask
from compilewatch.runners import docker_engine, owner, stage_variables
from compilewatch.runners.base import Say, StageProcess
from compilewatch.runners.cache import cache_folder, short_hash, stage_code_folder
from compilewatch.runners.container import image, mounts, sandbox
from compilewatch.runners.requirements import ResolvedPackages
from compilewatch.runners.usage import UsageLocks
from compilewatch.watching.job_file import job_variables

_STAGE_OVERHEAD_BYTES = 2 << 30  # for the process from which cases are forked
_SHARED_MEMORY = "8g"  # a limit; memory is taken only when it is used


class DockerRunner:
    """The `Runner` for containers. Creating one raises DockerUnavailable if this host cannot run them."""

    name: RunnerName = "docker"

    def __init__(self, plan: Plan, say: Say) -> None:
        self._plan, self._say = plan, say
        self._client, self._locks = docker_engine.connect(), UsageLocks()
        self._reused_id: str | None = None
        self._packages: ResolvedPackages | None = None
        self.image = ""  # the tag, once `prepare` has run
        owner.record_docker_use()
        try:
            if plan.reuse and plan.reuse.startswith("compilewatch:"):
                self._locks.acquire("image", plan.reuse)
                with docker_engine.translate_errors("looking for an image"):
                    self._reused_id = image.find_id(self._client, plan.reuse)
            self._base = self._reused_id or image.pull_base(self._client, plan, say)
            sandbox.check_mounts_and_gpus(self._client, self._base, plan.device)
        except BaseException:
            self.close()
            raise

    def resolve(self) -> None:
        if not (self._reused_id or self._packages):
            self._packages = image.resolve_packages(self._client, self._base, self._plan, self._locks)
            if self._packages.warning:
                self._say(self._packages.warning)

    def prepare(self) -> Path:
        self.resolve()
        if self._packages:
            self.image = image.tag_for(self._base, self._packages, self._plan.device)
            self._locks.acquire("image", self.image)
            image_id = image.build_or_reuse(self._client, self._base, self._packages, self._plan.device, self._say)
        else:
            self.image, image_id = str(self._plan.reuse), str(self._reused_id)
        toolchain = cache_folder("toolchains", short_hash(image_id))
        self._locks.acquire("image", self.image, toolchain)
        return toolchain

    def start(self, job: Job, job_file: Path) -> StageProcess:
        code = stage_code_folder()
        stage_mounts = mounts.for_stage(job, code)
        labels = {"compilewatch": job.artifacts.name, "compilewatch.stage": job.stage, owner.LABEL: owner.OWNER_ID}
        with docker_engine.translate_errors(f"starting the {job.stage} container"):
            # If the engine was restarted, the container of an earlier attempt at this stage may still be running.
            docker_engine.remove_containers(self._client, labels)
            container = self._client.containers.create(
                self.image,
                entrypoint=["python3", "-m", "compilewatch.stages", str(job_file)],
                environment=self._variables(job, code),
                labels=labels,
                mounts=stage_mounts,
                working_dir=mounts.working_folder(stage_mounts),
                network_mode="host" if job.has_network else "none",
                shm_size=_SHARED_MEMORY,
                init=True,
                device_requests=sandbox.gpu_requests(job.device, job.gpus),
                **_resource_limits(self._plan.config.memory_limit_gb),
                **sandbox.sandbox_options(self._client),
            )
            try:
                container.start()
            except BaseException:
                docker_engine.remove_container(container)
                raise
        return _StageContainer(container)

    def close(self) -> None:
        self._locks.close()
        self._client.close()

    def _variables(self, job: Job, code: Path) -> dict[str, str]:
        return {
            **stage_variables.from_host(*stage_variables.TUNING_PREFIXES),
            **(stage_variables.for_downloading() if job.has_network else {"HF_HUB_OFFLINE": "1"}),
            **stage_variables.for_every_stage(code),
            **job_variables(job),
            "HOME": "/tmp",
            "USER": "compilewatch",  # the user's uid has no name in the image
            "HF_HOME": "/tmp/huggingface",
            # The image has no bytecode. Python compiles the modules that are used, once, into the toolchain's folder.
            "PYTHONPYCACHEPREFIX": str(job.toolchain / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
            "COMPILEWATCH_IMAGE": self.image,
        }


def _resource_limits(memory_limit_gb: float | None) -> dict[str, Any]:
    # The stage enforces the config's limit by polling. The container's limit stops a case that grows faster than that.
    wanted = memory_limit_gb and memory_limit_gb * 2**30 + _STAGE_OVERHEAD_BYTES
    memory = int(wanted or 0.95 * psutil.virtual_memory().total)
    # Workers that share a host each have some of its cores, and their containers must stay on those.
    cpus = sorted(os.sched_getaffinity(0))
    cpuset = {"cpuset_cpus": ",".join(map(str, cpus))} if len(cpus) < (os.cpu_count() or 0) else {}
    return {"mem_limit": memory, "memswap_limit": memory, **cpuset}


class _StageContainer:
    """A started container. A thread blocks until it exits, because polling would take CPU from timed work."""

    def __init__(self, container: Container) -> None:
        self._container = container
        self._exit_status: Future[int] = Future()
        threading.Thread(target=self._wait_for_exit, daemon=True).start()

    def _wait_for_exit(self) -> None:
        try:
            self._exit_status.set_result(self._container.wait(timeout=None)["StatusCode"])
        except Exception as error:
            message = f"The connection to the Docker engine was lost during a stage: {docker_engine.error_text(error)}"
            self._exit_status.set_exception(ResumableError(message))

    def wait(self, seconds: float) -> bool:
        finished = bool(wait([self._exit_status], seconds).done)
        if finished and (status := self._exit_status.result()):
            with docker_engine.translate_errors("reading a container's log"):
                log = mask(self._container.logs(tail=40).decode(errors="replace"))[-2000:]
            raise InfrastructureError(f"The stage's container ended with status {status}.\n{log}".strip())
        return finished

    def stop(self) -> None:
        docker_engine.remove_container(self._container)
