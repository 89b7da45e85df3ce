"""Time the kernels suite on the CPU. The goal is under 10 minutes on 2 cores.

python benchmarks/kernels_suite.py [flags of `compilewatch run`]
"""

import resource
import subprocess
import sys
import tempfile
import time

from product import COMMAND

FIGURES = """
    select
        backend, status, count(*) as cases, round(sum(seconds)) as seconds, count(*) filter (disturbed) as disturbed,
        round(median(speedup_high / speedup_low - 1) / 2, 3) as median_half_width
    from microbench join (select case_id, seconds from results) using (case_id)
    group by all order by all
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        run = [COMMAND, "run", "--suite", "kernels", "--device", "cpu", "--runner", "local", "--home", folder]
        subprocess.run([*run, *sys.argv[1:]], cwd=folder, check=True)
        wall, cpu = time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([COMMAND, "query", "--home", folder, FIGURES], cwd=folder, check=True)
    print(f"kernels suite: {wall:.0f} s of wall time, {cpu:.0f} s of CPU time")


if __name__ == "__main__":
    main()
