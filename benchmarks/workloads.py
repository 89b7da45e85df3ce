"""Figures of docs/figures.md.

python benchmarks/workloads.py speed [FOLDER]       distilgpt2 in each workload, and two suite models in generate
python benchmarks/workloads.py train-loop [FOLDER]  false alarms: ten suite models with three seeds each
python benchmarks/workloads.py generate [FOLDER]    false alarms: all the suite's models that can generate

FOLDER keeps the results and repro scripts.
"""

import sys
from pathlib import Path

from product import Project

DISTILGPT2 = "--model=hf:distilbert/distilgpt2"
LOOP_MODELS = {
    "float32": ["tv_shufflenet_v2", "hf_t5", "hf_bert", "hf_gpt2", "hf_opt", "hf_bloom", "hf_qwen3", "hf_vit"],
    "autocast": ["hf_llama", "hf_distilbert"],
}
# Two cases then run side by side at full speed. Few processors have fast bfloat16, so the batches are small too.
LOOP_CONFIG = 'threads = 1\njobs = 2\noverrides."hf_*".batch_size = 1\n'
VERDICTS = "select model, mode, dtype, variant, status, detail, warning from accuracy order by all"
SPEEDS = """
select model, mode, variant, status, detail, round(speedup, 2) as speedup, round(speedup_low, 2) as low,
    round(speedup_high, 2) as high, round(first_token_ms, 1) as first_token_ms, round(tokens_per_s) as tokens_per_s,
    warning
from speedups order by all
"""

part, project = sys.argv[1], Project(Path(sys.argv[2]) if sys.argv[2:] else None)
if part == "speed":
    timed = "--stage=coverage", "--stage=performance"
    project.run(*timed, DISTILGPT2, "--variant=int8")
    project.run(*timed, DISTILGPT2, "--mode=training", "--variant=ddp", "--variant=fsdp")
    project.run(*timed, DISTILGPT2, "--model=hf_llama", "--model=hf_t5", "--mode=generate")
    project.run(*timed, DISTILGPT2, "--mode=train-loop")
elif part == "generate":
    project.run("--stage=accuracy", "--suite=huggingface", "--mode=generate")
else:
    for seed in range(3):
        (project.folder / "compilewatch.toml").write_text(f"{LOOP_CONFIG}train_loop.seed = {seed}\n")
        for dtype, models in LOOP_MODELS.items():
            project.run("--stage=accuracy", "--mode=train-loop", f"--dtype={dtype}", *(f"--model={m}" for m in models))
for row in project.query(SPEEDS if part == "speed" else VERDICTS):
    print(*("-" if value is None else value for value in row.values()), sep=" | ")
