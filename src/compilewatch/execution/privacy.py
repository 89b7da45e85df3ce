"""Keep the files that a run derives from a private model, such as a saved call, from the machine's other users."""

import contextlib
from collections.abc import Iterator

from compilewatch.contract.job import Job


@contextlib.contextmanager
def kept_private(job: Job) -> Iterator[None]:
    """Close a job's folders before it writes. Close its files afterwards too, because a copy keeps a file's mode."""
    private = [case for case in job.cases if case.source.is_private]
    for folder in (job.artifacts, job.scratch) if private else ():
        with contextlib.suppress(OSError):  # the stage will report a disk that cannot be written
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o700)
    try:
        yield
    finally:
        for path in (path for case in private for path in job.artifacts.rglob(f"*{case.id}*")):
            with contextlib.suppress(OSError):
                path.chmod(path.stat().st_mode & 0o700)
