"""The result of the cache stage. docs/measurements.md describes each scenario."""

from typing import Literal

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.names import Status

Scenario = Literal["second process", "another folder", "saved artifacts", "changed weights", "changed source"]


class CacheScenario(FrozenModel):
    """One process that started with a filled cache. The counts are of graphs."""

    scenario: Scenario
    status: Status | Literal["miss", "bypass"]  # the last two if the numbers are right, but it should have hit
    reason: str | None = None
    hits: int | None = None
    misses: int | None = None
    bypasses: int | None = None
    warm_compile_s: float | None = None


class CacheCheck(FrozenModel):
    scenarios: list[CacheScenario]
    uncached_graphs: int | None  # the most that missed or bypassed the cache in a scenario that changed nothing
