"""The stages of the pipeline. Each is implemented by the module of the same name in stages/.

To add one, list it in STAGES, write its `run_case` as stages/run.py describes, and give it a task in flows/pipeline.py.
Then name it in the contract "No stage imports another" of pyproject.toml.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

# This stage has no cases. Its one result is stored with this word in place of a case id.
ENVIRONMENT = "environment"
WATCH = "watch"
ACCURACY = "accuracy"
PERFORMANCE = "performance"
PROFILE = "profile"
DIAGNOSE = "diagnose"
FUZZ = "fuzz"


@dataclass(frozen=True)
class StageSpec:
    """What the host knows about a stage."""

    name: str
    needs: str | None  # a case enters this stage only if it passed that one
    cases: Literal["model", "kernel", "exporter", "program", "campaign"] | None = "model"  # the kind that it takes
    when: Literal["by default", "on request"] = "by default"
    suite: str | None = None  # a suite that requests this stage
    network: bool = False  # whether it may download, and so gets the user's tokens
    timed: bool = False  # whether it measures time, which `compare` then does in alternating rounds
    runs_at_speed: bool = False  # whether it needs real kernels, which an interpreted variant does not have
    # Whether it explains failures of the stage that it needs. The plan lists no cases for it, and it has no history.
    follows_failure: bool = False
    takes_programs: bool = False  # besides models. A program must have been through the watch stage first.


# In running order.
STAGES = {
    spec.name: spec
    for spec in (
        StageSpec(ENVIRONMENT, needs=None, cases=None),
        StageSpec("load", needs=ENVIRONMENT, network=True),
        StageSpec(FUZZ, needs=ENVIRONMENT, cases="campaign", suite=FUZZ, when="on request"),
        StageSpec("coverage", needs="load"),
        StageSpec("accuracy", needs="load"),
        StageSpec("performance", needs="accuracy", timed=True, runs_at_speed=True),
        StageSpec(WATCH, needs=ENVIRONMENT, cases="program", network=True, timed=True),
        StageSpec(PROFILE, needs="accuracy", when="on request", runs_at_speed=True, takes_programs=True),
        StageSpec("tune", needs="accuracy", when="on request", runs_at_speed=True, takes_programs=True),
        StageSpec("cache", needs="accuracy", suite="cache", when="on request", runs_at_speed=True),
        StageSpec("microbench", needs=ENVIRONMENT, cases="kernel", suite="kernels", timed=True),
        StageSpec("exporters", needs=ENVIRONMENT, cases="exporter", suite="exporters", when="on request"),
        StageSpec(DIAGNOSE, needs="accuracy", follows_failure=True),
    )
}

TIMED_STAGES = [name for name, spec in STAGES.items() if spec.timed]

if TYPE_CHECKING:
    Stage = str
else:  # pydantic and typer accept only the declared names
    Stage = Literal[tuple(STAGES)]


def with_needed_stages(stages: Iterable[Stage]) -> set[Stage]:
    """Return the stages together with all those that they need, directly or not."""
    return {each for stage in stages for each in (stage, *with_needed_stages(filter(None, [STAGES[stage].needs])))}
