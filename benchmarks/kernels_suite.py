"""Time the kernels suite on the CPU. The goal is under 10 minutes on 2 cores.

python benchmarks/kernels_suite.py [flags of `compilewatch run`]
"""

import sys

from product import Project

FIGURES = """
    select
        backend, status, count(*) as cases, round(sum(seconds)) as seconds, count(*) filter (disturbed) as disturbed,
        round(median(speedup_high / speedup_low - 1) / 2, 3) as median_half_width
    from microbench join (select case_id, seconds from results) using (case_id)
    group by all order by all
"""


project = Project()
took = project.timed_run("--suite=kernels", "--device=cpu", *sys.argv[1:])
print(project.output("query", FIGURES), f"kernels suite: {took}", sep="")
