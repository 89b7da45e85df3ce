"""Settings of the regression views."""

from typing import Annotated

from pydantic import Field

from compilewatch.contract.base import Frozen

Share = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None


class MinChange(Frozen):
    """The smallest change worth raising, as a share: 0.05 is 5%. None leaves the default in the `metrics` view."""

    compiled_ms: Share = None
    eager_ms: Share = None
    speedup: Share = None
    cold_compile_s: Share = None
    warm_compile_s: Share = None
    compiled_peak_mb: Share = None
    eager_peak_mb: Share = None
    error: Share = None
    kernel_ms: Share = None


class RegressionSettings(Frozen):
    """The config's `[regressions]` table."""

    min_change: MinChange = MinChange()
