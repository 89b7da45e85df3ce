"""Small fixed sets of names that are stored with results."""

from typing import Literal

# `error` is the compiler's failure. `eager_error` means that the model fails without torch.compile too.
Status = Literal["pass", "mismatch", "inconclusive", "error", "eager_error", "crash", "timeout", "oom", "skipped"]
DType = Literal["native", "float32", "bfloat16", "float16", "autocast"]  # `native` leaves a model as it was built
RunnerName = Literal["docker", "local"]
RunState = Literal["running", "completed", "failed", "interrupted"]
FindingKind = Literal[
    "mismatch",
    "error",
    "recompile_limit",
    "eager_fallback",
    "skipped_frame",
    "recompile",
    "graph_break",
    "unchecked",
    "own_fault",
]
# The layer of the compiler that a failure is blamed on.
Layer = Literal["export", "dynamo", "aot_autograd", "decompositions", "inductor", "backend"]

# The name of a variant, and of the backend that it has.
TRITON_INTERPRETER = "triton-interpreter"
INTERPRETER_LIMITS = (
    "Triton's interpreter ran the kernels on a CPU. That cannot show races, wrong machine code from Triton or ptxas, "
    "a GPU's rounding, CUDA graphs, cuBLAS, cuDNN or speed"
)

# The names of these cases start so. Each is a value for --model too.
OPERATOR_PREFIX, FAULT_PREFIX = "operator:", "fault:"
OPERATORS = "operators"  # the suite
