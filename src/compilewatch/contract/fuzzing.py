"""The settings and the result of the fuzz stage. See docs/finding-faults.md."""

from pydantic import Field

from compilewatch.contract.base import FrozenModel


class FuzzSettings(FrozenModel):
    """The search for faults with generated programs. See docs/finding-faults.md."""

    minutes: float = Field(15, gt=0, le=1e6)
    """How long programs are generated and checked, for each variant. Confirming the faults takes a little more."""
    seed: int | None = Field(None, ge=0, lt=2**63)
    """The seed of the programs. If it is not set, each run draws its own, and stores it in the view `campaigns`."""


class CampaignResult(FrozenModel):
    """What one run of the fuzz stage did. The view `campaigns` describes the fields."""

    seed: int
    programs: int
    cpu_s: float
    failures: int
    faults: int
