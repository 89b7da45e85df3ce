"""What a bisection looks for, and whether a version is like the good end or the bad end."""

import math
from dataclasses import dataclass

from compilewatch.contract.errors import UsageError, suggest
from compilewatch.contract.experiments import BisectStep, StepVerdict
from compilewatch.contract.metrics import DIVERGENCES, METRICS
from compilewatch.contract.stages import ENVIRONMENT, TIMED_STAGES
from compilewatch.experiments.explanation import EXPLAINED_METRICS
from compilewatch.experiments.stopping import CHANGED
from compilewatch.report.wording import change_words
from compilewatch.store.select import Row

# The metrics that a comparison measures, in the order in which a bisection tries them.
BISECTABLE = [
    name
    for name, each in METRICS.items()
    if each.stage != ENVIRONMENT and name != DIVERGENCES and (each.kind == "exact" or each.round_kind)
]


def metrics_for(flag: str | None) -> list[str]:
    """Return the metrics that a value of --metric stands for. None is all, and a stage's name is its status."""
    if flag in (None, "status"):
        return [name for name in BISECTABLE if flag is None or METRICS[name].is_status]
    if named := [name for name in BISECTABLE if name in (flag, f"{flag}_status", f"program_{flag}")]:
        return named
    raise UsageError(f"--metric cannot be {flag!r}. {suggest(str(flag), ['status', *BISECTABLE])}")


def is_timed(metric: str) -> bool:
    return METRICS[metric].stage in TIMED_STAGES


def choose_target(changes: list[Row], metrics: list[str]) -> "BisectTarget | None":
    """Return the first of `metrics` that got worse. If none did, the first that differs, so a fix can be found too."""
    differing = [
        row
        for row in changes
        if row["metric"] in metrics and (row["verdict"] in CHANGED or row["base_status"] != row["head_status"])
    ]
    differing.sort(key=lambda row: (row["verdict"] != "worse", BISECTABLE.index(row["metric"]), -abs(row["change"])))
    return BisectTarget(differing[0]) if differing else None


@dataclass(frozen=True)
class BisectTarget:
    """The change in one case and metric that is being bisected."""

    row: Row  # from the view `comparisons`, between the good and the bad end

    @property
    def case_id(self) -> str:
        return str(self.row["case_id"])

    @property
    def metric(self) -> str:
        return str(self.row["metric"])

    @property
    def is_exact(self) -> bool:
        return METRICS[self.metric].kind == "exact"

    @property
    def needs_profiles(self) -> bool:
        return self.metric in EXPLAINED_METRICS

    def judge(self, version: str, rank: int, run_id: str, comparison: Row) -> BisectStep:
        """Return the verdict on a version, given its comparison with the good end."""
        verdict, doubt = self._verdict(comparison)
        detail = "; ".join(filter(None, [change_words(comparison), doubt]))
        return BisectStep(version=version, rank=rank, verdict=verdict, measured_run=run_id, detail=detail)

    def needs_more_rounds(self, row: Row) -> bool:
        """Return whether the version's interval still includes the midpoint between the two ends."""
        return row["metric"] == self.metric and bool(abs(row["worse"] * row["shift"] - self._midpoint) <= row["margin"])

    @property
    def _midpoint(self) -> float:
        return math.log1p(self.row["change"]) / 2

    def _verdict(self, comparison: Row) -> tuple[StepVerdict, str | None]:
        if comparison is self.row:
            return "bad", None
        if METRICS[self.metric].is_status:
            by_status: dict[str, StepVerdict] = {self.row["base_status"]: "good", self.row["head_status"]: "bad"}
            verdict = by_status.get(comparison["head_status"])
            return (verdict, None) if verdict else ("skipped", "neither end has that status")
        if self.is_exact:  # bad if it moved in the same direction as the bad end
            return "bad" if comparison["change"] * self.row["change"] > 1e-12 else "good", None
        low, high = math.log1p(comparison["change_low"]), math.log1p(comparison["change_high"])
        if low <= self._midpoint <= high:
            return "skipped", "the interval is too wide to tell which end it is like"
        return "bad" if (low > self._midpoint) == (self._midpoint > 0) else "good", None
