"""The settings and the result of the tune stage. See docs/profile.md."""

from pydantic import Field

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.names import Status

# Two rows of a program that are no way to compile it, and so are never chosen.
SAVED_CACHE, NOT_COMPILED = "with a saved cache", "not compiled"


class TuneSettings(FrozenModel):
    """The search for the fastest compile settings. See docs/profile.md."""

    budget: float = Field(600, gt=0, le=1e9)
    """About how many seconds the search may take for one case, after its accuracy check. A candidate that does not
    fit in that time is skipped. `tune --budget` overrides it.
    """


class Candidate(FrozenModel):
    """One way to compile that was tried. The lists have a value for each process that timed it."""

    candidate: str
    status: Status
    detail: str | None = None
    code: str  # the lines that compile a model this way
    variant_table: str  # the same, for the config file
    cold_compile_s: float | None = None
    speedups: list[float] = []  # over the case's own eager step
    eager_ms: list[float] = []
    is_measured_again: bool = False  # whether the lists are from processes that played no part in choosing it
    chosen: bool = False
    totals_s: list[float] = []  # of a program: the time that each run spent compiling and calling


class Tuning(FrozenModel):
    candidates: list[Candidate]
