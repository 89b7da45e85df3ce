"""How `compare --base eager` judges the 200-step training scripts of benchmarks/training. See docs/figures.md.

python benchmarks/against_eager.py [NAME...]

trainer_bert needs the package accelerate. It exits with 1 after a false alarm, or if a planted fault is not named.
"""

import sys
from pathlib import Path

from product import Project

FOLDER = Path(__file__).with_name("training")
RANKS = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
RUNS = [
    *("char_gpt", "char_gpt bfloat16", "loader_resnet", "loader_resnet bfloat16", "trainer_bert", "gan"),
    *("vae_whole_step", "policy_gradient", "two_ranks", "two_ranks fsdp", "two_ranks fault", "two_ranks fsdp fault"),
]

wrong = 0
for run in sys.argv[1:] or RUNS:
    (name, *arguments), project = run.split(), Project()
    command = [sys.executable, *(RANKS if name == "two_ranks" else []), str(FOLDER / f"{name}.py"), *arguments]
    project.output("compare", "--base=eager", "--stage=accuracy", "--", *command)
    [row] = project.query("select conclusion, detail from comparisons where metric = 'program_divergences'")
    found = project.query("select step, rank from divergences")
    wrong += found != ([{"step": 50, "rank": 1}] if "fault" in arguments else [])
    print(f"{run}: {row['conclusion']}: {row['detail']}", *found, flush=True)
sys.exit(bool(wrong))
