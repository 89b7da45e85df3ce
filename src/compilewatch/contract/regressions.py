"""Settings of the regression views."""

from compilewatch.contract.base import Frozen


class RegressionSettings(Frozen):
    """The config's `[regressions]` table."""
