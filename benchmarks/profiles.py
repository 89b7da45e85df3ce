"""Figures of docs/figures.md.

python benchmarks/profiles.py profile [FOLDER]   how well the rows add up, on five suite models
python benchmarks/profiles.py tune [FOLDER]      tunes ten suite models, and measures each choice again in a new run

FOLDER keeps the results.
"""

import statistics
import sys
from pathlib import Path

from product import Project

PROFILED = ["hf_bert", "hf_llama", "hf_t5", "timm_resnet", "timm_vit"]
TUNED = [*PROFILED, "hf_gpt2", "hf_opt", "hf_distilbert", "tv_squeezenet", "tv_alexnet"]
PROFILES = """
select model, profiles.status, is_timed_code, round(share_with_line, 3) as share_with_line,
    round(eager_rows_ms / profiles.eager_ms, 3) as eager_rows,
    round(compiled_rows_ms / profiles.compiled_ms, 3) as compiled_rows,
    round(compiled_rows_ms / speedups.compiled_ms, 3) as against_the_performance_stage
from profiles left join speedups using (model, run_id, case_id) order by model
"""
CHOSEN = "select model, number, candidate, gain, variant_table from tunings where chosen order by model"
LATEST = "select compiled_ms, speedup from speedups where run_id = (select max(run_id) from runs) order by variant"


def profile(project: Project) -> None:
    project.output("profile", "--runner=local", "--stage=performance", *(f"--model={each}" for each in PROFILED))
    rows = project.query(PROFILES)
    for cells in (rows[0], *(row.values() for row in rows)):
        print(*cells, sep=" | ")


def tune(project: Project) -> None:
    project.output("tune", "--runner=local", "--budget=180", *(f"--model={each}" for each in TUNED))
    gains = []
    for row in project.query(CHOSEN):
        gains.append(1 if row["number"] == 1 else gain_in_a_new_run(project, row))
        print(f"{row['model']} | {row['candidate']} | {row['gain']:.2f} in the search | {gains[-1]:.2f} again")
    print(f"The geometric mean of the gains is {statistics.geometric_mean(gains):.2f}, and the least {min(gains):.2f}.")


def gain_in_a_new_run(project: Project, chosen: dict) -> float:
    """Return how much faster the chosen variant is than the default.

    The two are timed minutes apart, and the machine's speed drifts. Comparing their speedups over eager cancels that.
    But another layout changes the eager time too, so then only the compiled times can be compared.
    """
    (project.folder / "tuned.toml").write_text(chosen["variant_table"])
    flags = f"--model={chosen['model']}", "--variant=default", "--variant=tuned", "--stage=performance"
    project.run("tuned.toml", *flags)
    default, tuned = project.query(LATEST)
    if "channels-last" in chosen["candidate"]:
        return default["compiled_ms"] / tuned["compiled_ms"]
    return tuned["speedup"] / default["speedup"]


{"profile": profile, "tune": tune}[sys.argv[1]](Project(Path(sys.argv[2]) if sys.argv[2:] else None))
