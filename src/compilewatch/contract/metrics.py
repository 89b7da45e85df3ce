"""The metrics whose history is watched for regressions.

This is the only list of them. It feeds the `metrics` view and the detector's SQL, the config's
`[regressions.min_change]`, the reports' captions and `bisect`.

To add one, give its record in measurements.py a field, fill that in the stage, add its column in a new migration, and
list it in METRICS. The existing history is then judged again.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from compilewatch.contract.stages import STAGES, Stage

if TYPE_CHECKING:  # it imports pydantic, which is too slow for `compilewatch query`
    from compilewatch.contract.experiments import RoundKind


@dataclass(frozen=True)
class Metric:
    """A value that each run measures for a case, and when a change in it counts as a regression.

    A new metric usually sets `column`. SQL then reads it from that column of the `raw` table, both for the history
    and for comparisons. The unit "share" is a fraction from 0 to 1, which reports show as a percentage.
    """

    name: str
    stage: Stage  # the stage that it is reported under
    title: str
    unit: Literal["status", "count", "share", "x", "ms", "s", "MB", "tokens/s", ""]
    # An `exact` value repeats from run to run. The others are noisy: a `time` moves with the machine's load, and a
    # `paired` value is a ratio of interleaved times, which does not.
    kind: Literal["exact", "time", "paired", "memory", "error"]
    worse: Literal[1, -1] = 1  # 1 if a rise is a regression, -1 if a fall is
    min_change: float = 0  # the smallest relative change to report: 0.05 is 5%
    min_amount: float = 0  # the smallest absolute change to report, in `unit`
    usual_noise: float = 0.1  # if noisy: relative noise between runs, assumed until the history shows its own
    leap: float = 2  # if noisy: a change by this factor can be reported after a single run
    column: str | None = None  # "measurement.field" of `Outcome`, if the value is stored as it is and not derived
    timing: Literal["compiled_ms", "eager_ms", "speedup"] | None = None  # if derived from the stage's timing samples
    round_kind: "RoundKind | None" = None  # which timing rounds of `compare` measure it
    resolution: float | None = None  # `compare` goes on until it rules out this change in log(value); see [compare]
    round_noise: float = 0.02  # the least relative noise between rounds that `compare` assumes
    prior_rounds: int = 2  # how many measured rounds that assumption is worth
    badge: str = "worse"  # how the HTML report labels a regression of it
    prominence: int = 0  # a case's page shows the highest first

    @property
    def is_status(self) -> bool:
        return self.unit == "status"


DIVERGENCES = "program_divergences"  # only `compare` measures it
_Capture = partial(Metric, stage="coverage", unit="count", kind="exact", badge="capture")
_Time = partial(Metric, stage="performance", kind="time", badge="slower")
_RunTime = partial(_Time, unit="ms", min_change=0.02, usual_noise=0.1, leap=1.75, round_kind="times")
_Ratio = partial(_RunTime, unit="x", kind="paired", worse=-1, usual_noise=0.06)
_Seconds = partial(_Time, unit="s", min_change=0.05, usual_noise=0.14, leap=2)
_CompileTime = partial(_Seconds, resolution=0.3, round_noise=0.07, prior_rounds=4)
_ProgramTime = partial(_Seconds, stage="watch", min_amount=0.5, round_noise=0.05, prior_rounds=4)
# A watched program is timed once, on a machine that may be in use.
_IN_ONE_PROCESS: dict[str, Any] = {"stage": "watch", "usual_noise": 0.14, "leap": 3}
_Memory = partial(Metric, unit="MB", kind="memory", min_change=0.02, min_amount=0.5, usual_noise=0.03, leap=1.25)
_PeakMemory = partial(
    _Memory, stage="performance", round_kind="all", resolution=0.03, round_noise=0.005, prior_rounds=8, badge="memory"
)
_Error = partial(Metric, unit="", kind="error", min_change=1, min_amount=1e-6, usual_noise=0.3, leap=10)
# A model that does not load, or gives wrong results, matters more than one that fails elsewhere.
_STAGES_BY_IMPORTANCE = dict.fromkeys(["load", "accuracy", *STAGES])

# `bisect` tries them in this order: statuses, then counts, then times.
METRICS = {
    metric.name: metric
    for metric in (
        *(
            Metric(f"{stage}_status", stage, f"{stage.capitalize()} status", "status", "exact", worse=-1)
            for stage in _STAGES_BY_IMPORTANCE
            if not STAGES[stage].follows_failure
        ),
        _Capture("graph_breaks", title="Graph breaks"),
        _Capture("recompiles", title="Recompiles"),
        _Capture("pct_ops", title="Operators captured", unit="share", worse=-1, min_amount=1e-6),
        _Capture(
            "recompiles_per_length", title="Recompiles per prompt length", column="coverage.recompiles_per_length"
        ),
        _Capture("uncached_graphs", stage="cache", title="Graphs not cached", column="cache_check.uncached_graphs"),
        _Capture("program_graph_breaks", stage="watch", title="Graph breaks"),
        _Capture("program_recompiles", stage="watch", title="Recompiles"),
        _Capture("program_eager_fallbacks", stage="watch", title="Calls that ran eagerly"),
        _Capture(DIVERGENCES, stage="watch", title="Numbers that part"),
        _RunTime("compiled_ms", title="Compiled time", timing="compiled_ms", prominence=1),
        _RunTime("kernel_ms", title="Kernel time", stage="microbench", timing="compiled_ms", prominence=1),
        _Ratio("speedup", title="Speedup", timing="speedup", prominence=2),
        _RunTime("first_token_ms", title="Time to first token", column="performance.first_token_ms", prominence=1),
        _RunTime(
            "tokens_per_s",
            title="Tokens a second",
            unit="tokens/s",
            worse=-1,
            column="performance.tokens_per_s",
            prominence=1,
        ),
        _RunTime("eager_ms", title="Eager time", timing="eager_ms", prominence=-1),
        _PeakMemory("compiled_peak_mb", title="Compiled peak memory", column="performance.compiled_peak_mb"),
        _PeakMemory("eager_peak_mb", title="Eager peak memory", column="performance.eager_peak_mb", prominence=-1),
        _CompileTime("cold_compile_s", title="Cold compile time", min_amount=0.5, round_kind="cold"),
        _CompileTime("warm_compile_s", title="Warm compile time", min_amount=0.2, round_kind="all"),
        _RunTime("program_step_ms", title="Step time", column="program.step_ms", prominence=2, **_IN_ONE_PROCESS),
        _Ratio("program_speedup", title="Speedup", column="program.speedup", round_kind=None, **_IN_ONE_PROCESS),
        _ProgramTime("program_run_s", title="Run time", column="program.run_s", round_kind="times", prominence=1),
        _ProgramTime(
            "program_compile_s",
            title="Cold compile time",
            column="program.cold_compile_s",
            round_kind="cold",
            resolution=0.3,
        ),
        _Error("error", stage="accuracy", title="Numerical error", badge="less exact"),
    )
}
