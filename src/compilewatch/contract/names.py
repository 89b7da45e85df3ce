"""The fixed vocabularies."""

from typing import Literal, get_args

Stage = Literal["environment", "load", "coverage", "accuracy", "performance", "microbench", "exporters"]
Status = Literal["pass", "mismatch", "inconclusive", "error", "eager_error", "crash", "timeout", "oom", "skipped"]
Mode = Literal["inference", "training"]
DType = Literal["native", "float32", "bfloat16", "float16", "autocast"]
Device = Literal["cpu", "cuda"]
RunnerName = Literal["docker", "local"]
RunState = Literal["running", "completed", "failed", "interrupted"]
Layer = Literal["export", "dynamo", "aot_autograd", "decompositions", "inductor", "backend"]

STAGES: tuple[Stage, ...] = get_args(Stage)

# The stage that a case must have got through before it may enter another.
NEEDS: dict[Stage, Stage] = {
    "load": "environment",
    "coverage": "load",
    "accuracy": "load",
    "performance": "accuracy",
    "microbench": "environment",
    "exporters": "environment",
}
