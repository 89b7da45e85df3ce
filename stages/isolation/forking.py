"""Find out whether this process's children could use the GPU, and start anew if they could not.

Once a process has initialized CUDA, its forks cannot use it. Any import may do that: transformers imports torchao,
which asks for the GPU's properties.
"""

import os
import signal
import subprocess
import sys

from compilewatch.contract.job import Job
from compilewatch.engine.devices import get_device
from compilewatch.stages.isolation import placement
from compilewatch.watching.job_file import job_variables, write_job

_PROBE_SECONDS = 60


def forks_can_use_device(job: Job) -> bool:
    """Try it in a child. No flag of torch's shows that another library has initialized the driver."""
    device = get_device(job.device)
    if not device.is_accelerator:
        return True
    with placement.sharing_device(job):
        pid = os.fork()
        if pid == 0:
            try:
                signal.alarm(_PROBE_SECONDS)
                os._exit(1 if device.unavailable_reason() else 0)
            finally:
                os._exit(1)
        return os.waitpid(pid, 0)[1] == 0


def run_in_new_interpreter(job: Job) -> None:
    """Run the job in a process that preloads nothing, so that each case imports its own libraries."""
    file = job.output.with_suffix(".restarted.json")
    write_job(job, file)
    command = [sys.executable, "-m", "compilewatch.stages", "--no-preload", str(file)]
    with subprocess.Popen(command, env=os.environ | job_variables(job)) as process:
        try:
            status = process.wait()
        finally:
            process.terminate()  # if we are being stopped, this makes it kill its cases first
            file.unlink()
    if status:
        sys.exit(f"The stage's new interpreter ended with status {status}.")
