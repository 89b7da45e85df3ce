"""Figures of docs/figures.md.

python benchmarks/triton_interpreter.py models     twenty suite models, which must pass, and the time of each
python benchmarks/triton_interpreter.py reports    how many of the faults in cuda_reports.py it shows, and C++ does
"""

import argparse
import statistics
from pathlib import Path

from cuda_reports import REPORTS, TRAINED
from product import Project

MODELS = {
    "training": """hf_bert hf_gpt2 hf_llama hf_t5 hf_vit hf_mixtral smoke_resnet18 timm_convnext timm_mixer
        tv_squeezenet""",
    "inference": """hf_deberta_v2 hf_bloom hf_gemma3 hf_whisper hf_clip timm_efficientnet timm_swin timm_nfnet
        tv_shufflenet_v2 tv_lraspp""",
}
FLAGS = ["--stage=accuracy", "--variant=triton-interpreter"]


def models(project):
    for mode, names in MODELS.items():
        project.run(*FLAGS, f"--mode={mode}", *(f"--model={name}" for name in names.split()))
    rows = project.query("select model, mode, status, seconds from results where stage = 'accuracy'")
    for row in rows:
        print("{model:20}{mode:11}{status:14}{seconds:.0f} s".format_map(row))
    print(f"The median is {statistics.median(row['seconds'] for row in rows):.0f} s.")


def reports(project):
    file, groups = Path(__file__).with_name("cuda_reports.py").resolve(), {}
    for name, (_, torch) in REPORTS.items():
        groups.setdefault((torch, "training" if name in TRAINED else "inference"), []).append(f"--model={file}:{name}")
    for (torch, mode), specs in groups.items():
        project.run(*FLAGS, "--variant=default", f"--torch={torch}", f"--mode={mode}", *specs)
    rows = project.query("select model, variant, status, detail from accuracy order by model, variant")
    for row in rows:
        print("{model:40}{variant:20}{status:14}{detail}".format_map(row))
    for variant in ("triton-interpreter", "default"):
        shown = sum(row["status"] == "mismatch" for row in rows if row["variant"] == variant)
        print(f"{variant} shows {shown} of {len(REPORTS)}.")


parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("what", choices=["models", "reports"])
{"models": models, "reports": reports}[parser.parse_args().what](Project())
