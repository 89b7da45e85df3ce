"""The profile stage: divide a step's time among the model's source lines, eager and compiled."""

from compilewatch.stages.shared.profiling import profile_case

run_case = profile_case
