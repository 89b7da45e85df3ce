"""Run stages as subprocesses: in compilewatch's own interpreter, in the user's, or in a venv that uv creates."""

import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock
from packaging.version import Version

from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.job import Job
from compilewatch.contract.model_libraries import MODEL_LIBRARIES
from compilewatch.contract.names import RunnerName
from compilewatch.contract.plan import Plan
from compilewatch.engine.secrets.names import credentials_in
from compilewatch.runners import model_libraries, requirements
from compilewatch.runners.base import Say, StageProcess
from compilewatch.runners.cache import cache_folder, cache_root, short_hash
from compilewatch.runners.fork_server import ForkServer
from compilewatch.runners.installer import run_uv
from compilewatch.runners.interpreter import HOST_PYTHON, find_interpreter
from compilewatch.runners.usage import UsageLocks
from compilewatch.watching.job_file import job_variables

_COMPLETE_MARKER = "requirements.txt"  # written last, so a venv without it is unfinished


class LocalRunner:
    """The `Runner` for subprocesses on this machine."""

    name: RunnerName = "local"

    def __init__(self, plan: Plan, say: Say) -> None:
        self._plan, self._say = plan, say
        self.python, self._torch = Path(sys.executable), requirements.installed_version("torch")
        if plan.config.python:
            if plan.config.packages:
                raise UsageError("Both python and packages are set. Install the packages in that interpreter instead.")
            self.python, self._torch = find_interpreter(plan.config.python)
        if not shutil.which(os.environ.get("CXX", "g++")):
            raise InfrastructureError("torch.compile needs a C++ compiler. Install g++, or set CXX.")
        self._packages: requirements.ResolvedPackages | None = None
        self._server: ForkServer | None = None
        self._libraries: Path | None = None  # the model libraries that the interpreter lacks
        self._libraries_of_server: Path | None = None
        self._locks, self._is_reused = UsageLocks(), False
        if plan.reuse and (python := Path(plan.reuse)).is_relative_to(cache_folder("environments")):
            self._locks.acquire("environment", plan.reuse)
            if (python.parents[1] / _COMPLETE_MARKER).exists():
                self.python, self._is_reused = python, True

    def resolve(self) -> None:
        if not (self._is_reused or self._packages or self._plan.config.python or self._host_has_packages()):
            self._packages = requirements.resolve(self._plan, HOST_PYTHON)
            if self._packages.warning:
                self._say(self._packages.warning)

    def prepare(self) -> Path:
        self.resolve()
        if self._packages:
            self.python = self._create_venv(self._packages)
        is_our_venv = self._is_reused or self._packages
        if not is_our_venv:
            self._libraries = model_libraries.fetch_missing(self._plan, self.python, self._say)
        # The user can upgrade torch in an interpreter of theirs, so its version is part of the key.
        toolchain = cache_root() / "toolchains" / short_hash(self.python, None if is_our_venv else self._torch)
        self._locks.acquire("environment" if is_our_venv else "given interpreter", str(self.python), toolchain)
        return cache_folder("toolchains", toolchain.name)

    def start(self, job: Job, job_file: Path) -> StageProcess:
        # A program of the user's runs with its own packages only.
        libraries = None if job.runs_programs else self._libraries
        if self._server and libraries != self._libraries_of_server:
            self._server.release()
            self._server = None
        self._libraries_of_server = libraries
        if job.is_precise_round:
            if self._server:
                self._server.shut_down()
            self._server = ForkServer.reuse_or_start(self.python, job, libraries, may_reuse=False)
        elif self._server is None or not self._server.is_alive():
            self._server = ForkServer.reuse_or_start(self.python, job, libraries)
        secrets = job_variables(job)
        if job.has_network:
            secrets |= {
                name: value for name, value in credentials_in(os.environ).items() if not name.startswith("PREFECT_")
            }
        self._server.start_stage(job_file, secrets)
        return self._server

    def close(self) -> None:
        if self._server:
            self._server.release()
            self._server = None
        self._locks.close()

    def _host_has_packages(self) -> bool:
        """Return whether compilewatch's own interpreter already has the versions that the plan asks for."""
        config, pins = self._plan.config, self._plan.pins
        has_torch = config.torch is None or config.torch in (self._torch, self._torch and Version(self._torch).public)
        fetched = {name for name in MODEL_LIBRARIES if not requirements.installed_version(name)}
        pinned = pins.keys() & {"torch", *requirements.HELD} - fetched
        return has_torch and not config.packages and all(requirements.installed_version(n) == pins[n] for n in pinned)

    def _create_venv(self, packages: requirements.ResolvedPackages) -> Path:
        """Create a venv with the packages unless it exists, and return its interpreter."""
        folder = cache_folder("environments") / short_hash(packages.key, sys.base_prefix, sys.version)
        python, marker = folder / "bin" / "python", folder / _COMPLETE_MARKER
        self._locks.acquire("environment", str(python))
        with FileLock(folder.with_suffix(".lock")):
            if not marker.exists():
                self._say(f"installing {packages.torch}")
                shutil.rmtree(folder, ignore_errors=True)
                pins = "\n".join(packages.pins)
                run_uv(["venv", "--python", sys.executable, str(folder)], {})
                install = ["pip", "install", "--python", str(python), "--no-deps", "--requirements", "-"]
                run_uv(install, packages.index_variables, pins)
                marker.write_text(pins)
        return python
