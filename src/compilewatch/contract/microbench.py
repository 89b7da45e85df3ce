"""What the microbench stage is asked, and what it measures beyond accuracy and time."""

from compilewatch.contract.base import Frozen


class MicrobenchSettings(Frozen):
    """The config's `[microbench]` table."""


class Microbench(Frozen):
    bytes: int | None = None
