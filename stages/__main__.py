"""Run stages.

python -m compilewatch.stages JOB     run one job file
python -m compilewatch.stages -       run one job for each line of standard input, so that torch is imported only once

With --no-preload before JOB, the models' libraries are imported only in the cases' own processes.
"""

import json
import os
import signal
import sys
from pathlib import Path

from compilewatch.stages.run import run_job
from compilewatch.watching.job_file import read_job


def _serve_requests() -> None:
    """Run each requested job, and reply with one line. Anything that a library prints goes to standard error."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        request = json.loads(line)
        os.environ.update(request["secrets"])
        run_job(read_job(Path(request["job"])))
        for name in request["secrets"]:
            os.environ.pop(name, None)
        print("done", file=replies, flush=True)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    match sys.argv[1:]:
        case ["-"]:
            _serve_requests()
        case [path]:
            run_job(read_job(Path(path)))
        case ["--no-preload", path]:
            run_job(read_job(Path(path)), preloads=False)
        case _:
            sys.exit(__doc__)
    os._exit(0)  # torch takes a second to shut down, and nothing is left to flush


if __name__ == "__main__":
    main()
