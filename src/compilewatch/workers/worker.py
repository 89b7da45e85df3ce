"""Join the work pool, as one worker for this host or one for each of its GPUs."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time

from compilewatch.contract.config import Config
from compilewatch.contract.cpus import share_of_cpus
from compilewatch.contract.devices import DEVICES
from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.plan import Plan
from compilewatch.contract.stages import ENVIRONMENT
from compilewatch.planning.device import all_gpus, choose_device, visible_gpus
from compilewatch.planning.project import Project
from compilewatch.report.progress import Progress
from compilewatch.runners import owner
from compilewatch.runners.cache import short_hash
from compilewatch.runners.choice import choose_runner
from compilewatch.service import external_server, flow_process, server
from compilewatch.service.address import find_server
from compilewatch.workers import hardware

_HEARTBEAT_SECONDS = 15


def work(project: Project, config: Config, gpu: int | None, progress: Progress) -> None:
    """Take shards from the pool until the process is stopped. `gpu` is the number of the only GPU to use."""
    if not config.workers.pool:
        raise UsageError("A worker needs a pool. Set workers.pool in the config.")
    server.configure(project.home)
    if not find_server(project.home):
        raise UsageError("Set PREFECT_API_URL to the service's address with /api, as in http://nightly-host:4200/api.")
    external_server.check(project.home)
    device, gpu_name = choose_device(config.device), None
    host = f"{socket.gethostname()} {short_hash(project.home.path)[:6]}"
    if access := DEVICES[device].gpu:
        gpus, visible = all_gpus(device), visible_gpus(device)
        if not set(visible) <= set(gpus):
            raise UsageError(f"A worker takes whole GPUs. Give {access.visible_variable} as in 0,2, or use --gpu.")
        number, *others = map(gpus.index, visible) if gpu is None else [gpu]
        if others:
            return _start_a_worker_per_gpu([number, *others], project)
        if number not in range(len(gpus)):
            raise UsageError(f"There is no GPU {number} to work on: {access.list_command[0]} lists {len(gpus)}.")
        os.environ[access.visible_variable] = gpus[number].id
        os.sched_setaffinity(0, share_of_cpus(number, len(gpus)))
        host, gpu_name = f"{host} GPU {number}", gpus[number].name
    elif gpu is not None:
        raise UsageError(f"There is no GPU {gpu} to work on: the device is {device}.")
    # The runner is chosen once, so that the worker stays in one class. The choice needs no package to be looked up.
    bare_config = config.model_copy(update={"torch": None, "packages": []})
    empty_plan = Plan(config=bare_config, device=device, cases={}, stages={ENVIRONMENT: [ENVIRONMENT]})
    (runner := choose_runner(empty_plan, config.runner, progress.say)).close()
    flow_process.export_project(project)
    return _poll_queue(project, config, host, hardware.class_of_this_machine(device, gpu_name, runner.name), progress)


def _poll_queue(project: Project, config: Config, host: str, hardware_class: str, progress: Progress) -> None:
    # These import Prefect, which must wait until its settings are in the environment.
    from prefect.workers.process import ProcessWorker

    from compilewatch.service.ui import prefect_errors
    from compilewatch.workers.pool import Pool
    from compilewatch.workers.storage import ShardStorage

    name = hardware.worker_name(host, hardware_class)

    async def polling(pool: str) -> None:
        worker = ProcessWorker(pool, [hardware_class], name, limit=1, heartbeat_interval_seconds=_HEARTBEAT_SECONDS)
        await worker.start(printer=lambda _: None)

    with prefect_errors():
        ShardStorage(config.workers, project.folder)  # a wrong setting is reported now, and not by each shard
        pool = Pool(config)
        progress.say(f"Working in the pool {pool.name} as {name}.")
        asyncio.run(polling(pool.name))


def _start_a_worker_per_gpu(numbers: list[int], project: Project) -> None:
    owner.scratch_folder()
    where = ["--home", str(project.home.path), *(["--config", str(project.config_file)] if project.config_file else [])]
    command = [sys.executable, "-P", "-m", "compilewatch", "worker", *where]
    workers = [subprocess.Popen([*command, "--gpu", str(number)]) for number in numbers]
    try:
        while all(worker.poll() is None for worker in workers):
            time.sleep(1)
        raise InfrastructureError("One of this host's workers has ended, so the others were stopped.")
    finally:
        for worker in workers:
            worker.send_signal(signal.SIGTERM)
        for worker in workers:
            worker.wait()
