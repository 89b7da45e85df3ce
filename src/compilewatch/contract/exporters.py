"""What the exporters stage is asked, and what it measures."""

from compilewatch.contract.base import Frozen


class ExporterSettings(Frozen):
    """The config's `[exporters]` table."""


class Export(Frozen):
    error_step: str | None = None
