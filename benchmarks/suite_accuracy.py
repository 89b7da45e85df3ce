"""Figures of docs/figures.md: every suite entry through accuracy, and some in training and in bfloat16 too.

python benchmarks/suite_accuracy.py [FOLDER]     FOLDER keeps the results and repro scripts
"""

import sys
from pathlib import Path

from product import Project

DEEPER = [
    *("hf_bert", "hf_gpt2", "hf_t5", "hf_llama", "hf_qwen3", "hf_gemma3", "hf_mixtral", "hf_vit", "hf_whisper"),
    *("timm_resnet", "timm_convnext", "timm_vit", "tv_alexnet", "tv_squeezenet"),
]
COLUMNS = [("inference", "float32"), ("training", "float32"), ("inference", "bfloat16")]

project = Project(Path(sys.argv[1]) if sys.argv[1:] else None)
deeper = [f"--model={name}" for name in DEEPER]
project.run("--stage=accuracy", "--dtype=float32", "--mode=training", *deeper)
project.run("--stage=accuracy", "--dtype=bfloat16", *deeper)
project.run("--stage=accuracy", "--dtype=float32", "--suite=huggingface", "--suite=timm", "--suite=torchvision")

cells = {
    (row["model"], row["mode"], row["dtype"]): f"{row['status']}, {row['error']:.0e}" if row["error"] else row["status"]
    for row in project.query("from accuracy order by run_id")
}
print("| Entry | float32 | float32 training | bfloat16 |\n|---|---|---|---|")
for model in sorted({model for model, _, _ in cells}):
    print("|", " | ".join([model, *(cells.get((model, *column), "") for column in COLUMNS)]), "|")
